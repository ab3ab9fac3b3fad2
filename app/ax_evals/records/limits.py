"""Limits on a result, which the server enforces and the client checks before it queues one."""

MAX_TRIAL = 10_000
# Far from where a sum of squares would overflow.
LARGEST_NUMBER = 1e100
LARGEST_TOKEN_COUNT = 2**63 - 1
MAX_TOKEN_COUNTS = 32
MAX_TOKEN_NAME_LENGTH = 64

# An operator can change these.
DEFAULT_MAX_RESULT_BYTES = 8 * 2**20
DEFAULT_MAX_JSON_DEPTH = 64
DEFAULT_MAX_NAME_LENGTH = 512
DEFAULT_MAX_GRADERS = 256
