"""The lock that is held while files are on their way into place.

Whoever ends the process early takes it first. It stands apart so that taking it imports nothing heavy.
"""

import threading

write_lock = threading.Lock()
