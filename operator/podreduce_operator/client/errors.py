"""What the client raises, besides the API server's and the storage's own errors."""


class ClientError(Exception):
    """The message says what is wrong and what to do, and needs no traceback."""


class InvalidJobError(ClientError):
    pass
