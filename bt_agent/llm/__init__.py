"""Language models behind LangChain's chat interface: the embedded runtime, and providers' endpoints."""

MAX_HTTP_TIMEOUT = 2_000_000  # Seconds. The HTTP client overflows on a timeout past 2**31 milliseconds.
