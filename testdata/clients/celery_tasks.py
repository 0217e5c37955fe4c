"""A Celery application with the default settings. CELERY_BROKER_URL names its broker.

Run as a program, it sends tasks.
"""

import argparse
import os
import time

from celery import Celery

app = Celery("celery_tasks")
app.conf.task_acks_late = "ACKS_LATE" in os.environ


@app.task(name="work")
def work(seconds):
    time.sleep(seconds)
    while os.path.exists(os.environ.get("HANG_ON", "")):
        time.sleep(1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("queues", nargs="+")
    parser.add_argument("--count", type=int, default=10**9, help="for each queue")
    parser.add_argument("--each", type=float, default=0, help="seconds that a task takes")
    parser.add_argument("--every", type=float, default=0, help="seconds between tasks")
    parser.add_argument("--countdown", type=float, help="seconds until a task is due")
    args = parser.parse_args()
    for _ in range(args.count):
        for queue in args.queues:
            work.apply_async([args.each], queue=queue, countdown=args.countdown)
        time.sleep(args.every)
