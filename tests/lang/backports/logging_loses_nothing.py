# Each handler gets each record, whatever becomes of the handlers before it.
import logging
import logging.handlers
import os
import shutil
import tempfile

logger, seen, failed = logging.Logger("test"), [], []
leaving, last = logging.Handler(), logging.Handler()
leaving.emit, last.emit = lambda record: logger.removeHandler(leaving), seen.append

folder = tempfile.mkdtemp()
late = logging.FileHandler(os.path.join(folder, "late"), delay=True)
watched = logging.handlers.WatchedFileHandler(os.path.join(folder, "watched"))
late.handleError = watched.handleError = failed.append
shutil.rmtree(folder)

for handler in (leaving, late, watched, last):
    logger.addHandler(handler)
logger.error("message")
print(len(seen), len(failed), len(logger.handlers))  # prints: 1 2 3
