"""How a service says no. Each entry point turns these into its own kind of answer; the message is for people."""


class Refused(Exception):
    http_status = 400
    exit_code = 1


class Invalid(Refused):
    exit_code = 2


class Forbidden(Refused):
    http_status = 403


class NotFound(Refused):
    http_status = 404
    exit_code = 2


class Conflict(Refused):
    http_status = 409


class TooLarge(Invalid):
    http_status = 413


class TooMany(Refused):
    http_status = 429
