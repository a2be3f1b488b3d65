"""The Hugging Face hub's client."""

_DAY = 86400


def limit_hub_timeout() -> None:
    """Proxies of the hub advise a timeout of decades, on which httpcore2 2.19 overflows when it connects."""
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _DAY)
