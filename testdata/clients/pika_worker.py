"""A consumer made with pika's BlockingConnection, in one of several good and bad habits."""

import argparse
import collections
import os
import time

import pika

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("url")
parser.add_argument("queue")
parser.add_argument("habit")
parser.add_argument("--prefetch", type=int, default=0, help="0 is pika's default: no limit")
parser.add_argument("--each", type=float, default=0, help="seconds for one message")
parser.add_argument("--hang-on", default="", help="hang while this file exists")
args = parser.parse_args()

connection = pika.BlockingConnection(pika.URLParameters(args.url))
window = collections.deque()


def ack(channel, tag):
    channel.basic_ack(tag)


def reject(channel, tag):
    channel.basic_reject(tag, requeue=False)


def requeue(channel, tag):
    channel.basic_reject(tag, requeue=True)


def hold(channel, tag):
    """Hands the message to a thread that is stuck, while the connection stays alive."""


def publish(channel, tag):
    """Acknowledges only when the broker has confirmed the result."""
    channel.basic_publish("amq.fanout", "", b"result")
    channel.basic_ack(tag)


def pipeline(channel, tag):
    """Always has the latest 50 messages in flight."""
    window.append(tag)
    if len(window) > 50:
        channel.basic_ack(window.popleft())


def swallow(channel, tag):
    """Takes messages with auto-ack, and does nothing with them."""


def work():
    time.sleep(args.each)
    while os.path.exists(args.hang_on):
        time.sleep(1)


def open_channel():
    channel = connection.channel()
    if args.prefetch:
        channel.basic_qos(prefetch_count=args.prefetch)
    return channel


def consume(finish):
    channel = open_channel()
    if finish is publish:
        channel.confirm_delivery()
    for method, _, _ in channel.consume(args.queue, auto_ack=finish is swallow):
        work()
        finish(channel, method.delivery_tag)


def channel_for_each_job():
    while True:
        with open_channel() as channel:
            method, _, _ = next(channel.consume(args.queue))
            work()
            channel.cancel()
            channel.basic_ack(method.delivery_tag)


if args.habit == "channel-for-each-job":
    channel_for_each_job()
else:
    habits = [ack, reject, requeue, hold, publish, pipeline, swallow]
    consume({habit.__name__: habit for habit in habits}[args.habit])
