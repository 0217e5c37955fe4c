"""A consumer made with kombu's ConsumerMixin and its default settings."""

import argparse
import os
import time

from kombu import Connection, Queue
from kombu.mixins import ConsumerMixin

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("url")
parser.add_argument("queue")
parser.add_argument("hang_on", help="hang while this file exists")
args = parser.parse_args()


class Worker(ConsumerMixin):
    connection = Connection(args.url)

    def get_consumers(self, Consumer, channel):
        return [Consumer(queues=[Queue(args.queue)], callbacks=[self.handle])]

    def handle(self, body, message):
        while os.path.exists(args.hang_on):
            time.sleep(1)
        message.ack()


Worker().run()
