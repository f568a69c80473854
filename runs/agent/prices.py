"""What a request costs, in dollars."""

from decimal import Decimal

from genai_prices import Usage, calc_price
from genai_prices.types import ModelPrice

# Dearer than any current Claude model, so that the budget binds for a model that the table lacks.
UNKNOWN = ModelPrice(
    input_mtok=Decimal(10),
    cache_write_mtok=Decimal("12.5"),
    cache_read_mtok=Decimal(1),
    output_mtok=Decimal(50),
)


def price(model: str, *, prompt: int, output: int, written: int = 0, read: int = 0) -> float:
    """`prompt` includes the tokens written to the cache and read from it."""
    usage = Usage(
        input_tokens=prompt, output_tokens=output, cache_write_tokens=written, cache_read_tokens=read
    )
    try:
        return float(calc_price(usage, model).total_price)
    except LookupError:
        return float(UNKNOWN.calc_price(usage)["total_price"])
