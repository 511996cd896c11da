"""The customer table's columns, carried into lists of homes."""

import polars as pl


def with_customer_columns(homes: pl.DataFrame, customers: pl.DataFrame | None) -> pl.DataFrame:
    """Append the customer table's columns to rows that have an `id`.

    A column whose name the list already uses gets " (customer table)" after it. The exception is
    `area`, which a list can only have taken from that table.
    """
    if customers is None:
        return homes
    shared = {"id", "area"} & set(homes.columns)
    own = [name for name in customers.columns if name not in shared]
    taken, names = {*homes.columns, *own}, {}
    for name in (name for name in own if name in homes):
        names[name] = name
        while names[name] in taken:
            names[name] += " (customer table)"
        taken.add(names[name])
    columns = customers.select(customers[name] for name in ("id", *own)).rename(names)
    return homes.join(
        columns.unique("id", keep="first"), on="id", how="left", maintain_order="left"
    )
