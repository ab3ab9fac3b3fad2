import time


def nothing(input):
    return "ok"


def sleep(input):
    time.sleep(1)
    return "ok"
