"""The interpreter exits cleanly, whatever other threads are doing."""

from helpers import python

BUSY_DAEMONS = """
import threading, time, numpy as np, rowcl

def loop(x):
    while True:
        rowcl.gather_rows(x, [1, 2])

for width in 1, 1, 1, 5000:
    threading.Thread(target=loop, args=[np.ones((3, width))], daemon=True).start()
time.sleep(0.03)
"""

NEEDED_AT_EXIT = """
import atexit, threading

is_exiting = threading.Event()

def finish():
    is_exiting.set()
    thread.join()

def work():
    is_exiting.wait()
    print(rowcl.gather_rows([4, 5], [1]))

atexit.register(finish)
import rowcl
thread = threading.Thread(target=work, daemon=True)
thread.start()
"""


def test_daemon_threads_in_calls_let_50_processes_exit():
    runs = [python("-c", BUSY_DAEMONS) for _ in range(50)]
    assert {(run.returncode, run.stderr) for run in runs} == {(0, "")}


def test_an_exit_function_can_still_wait_for_a_thread_that_calls():
    assert python("-c", NEEDED_AT_EXIT).stdout == "[5]\n"
