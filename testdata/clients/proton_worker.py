"""An AMQP 1.0 consumer made with Qpid Proton's MessagingHandler and its default settings."""

import argparse
import time

from proton.handlers import MessagingHandler
from proton.reactor import Container

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("url")
parser.add_argument("vhost")
parser.add_argument("address")
parser.add_argument("--each", type=float, default=0, help="seconds for one message")
args = parser.parse_args()


class Worker(MessagingHandler):
    def on_start(self, event):
        connection = event.container.connect(args.url, virtual_host="vhost:" + args.vhost)
        event.container.create_receiver(connection, args.address)

    def on_message(self, event):
        time.sleep(args.each)


Container(Worker()).run()
