# A signal that the program blocks waits for it, whatever threads the runtime has started.
import faulthandler
import os
import signal
import time

import pyweft

faulthandler.dump_traceback_later(600)
with pyweft.timeout(600):
    for number in signal.SIGTERM, signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1:
        signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_BLOCK, [number])
        os.kill(os.getpid(), number)
        time.sleep(0.02)
        print(signal.sigtimedwait([number], 60).si_signo == number, end=" ")
print(signal.sigtimedwait([signal.SIGTERM], 0.01))  # prints: True True True True None
faulthandler.cancel_dump_traceback_later()
