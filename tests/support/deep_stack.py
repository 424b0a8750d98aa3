"""Gives each test one large block for its call stack.

CPython keeps frames in blocks of 16 KB, and returns a block to the system whenever the stack leaves it. Under pytest,
Django's ORM crosses such a border thousands of times a second, and each crossing is two system calls and a page fault.
"""

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item, nextitem):
    return _in_one_block(item.config.pluginmanager.get_plugin("runner").pytest_runtest_protocol, item, nextitem)


def _in_one_block(function, *arguments):
    return function(*arguments)


# A frame just past 256 KB gets a block of 512, and all that it calls fits in the rest.
_in_one_block.__code__ = _in_one_block.__code__.replace(co_stacksize=256 * 1024 // 8)
