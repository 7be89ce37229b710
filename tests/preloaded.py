"""What a child process would otherwise spend its first second on."""

import numba

import openslopeone.builders.build
import openslopeone.builders.refresh
import openslopeone.loading  # noqa: F401

numba.njit(lambda: 0)()
