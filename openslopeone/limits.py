"""The sizes past which input is refused. docs/reference.md lists them for users."""

MAX_ID_LENGTH = 255
MAX_TITLE_LENGTH = 1000
MAX_CATEGORY_LENGTH = 255
MAX_IMAGE_LENGTH = 2000
MAX_KIND_LENGTH = 64
MAX_PARAMETER_LENGTH = 1000
MAX_BOOST = 10**6
MAX_RATING = 10**10  # exclusive, on either side of zero: what DECIMAL(14,4) holds
MAX_IDS = 50_000  # in one option or argument that lists ids
MAX_COUNT = 2**31 - 1  # of a limit, an offset or any other whole-number option
DEFAULT_MAX_USER_RATINGS = 5000
FEW_MEMBERS = 2000  # the most items in a category that counts as small
LATEST_EVENTS = 160  # a list's scores come from this many of a person's timed events

# Unless the user has asked for every pair, a build stores them all only up to this many.
MAX_AUTOMATIC_PAIRS = 20_000_000
# A build refuses ratings that have shrunk below this share of their recent peak, unless no more
# than ORDINARY_LOSS are gone and half are left. The peak halves in HALF_LIFE_OF_PEAK seconds.
LEAST_SHARE_LEFT = 0.75
ORDINARY_LOSS = 100
HALF_LIFE_OF_PEAK = 30 * 86400
# Stray values are looked for once there are this many ratings, and are at most this share of them.
FEWEST_FOR_STRAYS = 50
MOST_STRAYS = 0.05
NARROWEST_SCALE = 2  # as that of thumbs, from -1 to 1
MAX_USER_RATINGS = 100_000  # the most that the setting `max_user_ratings` can be
