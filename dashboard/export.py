"""Tables as files."""

import pandas as pd

_FORMULA = r"^([=+\-@\t\r])"


def to_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def plain(text: pd.Series | pd.Index) -> pd.Series | pd.Index:
        return text.str.replace(_FORMULA, r"'\1", regex=True)

    table = table.set_axis(plain(table.columns.astype(str)), axis=1)
    for i, dtype in enumerate(table.dtypes):
        if isinstance(dtype, pd.StringDtype):
            table.isetitem(i, plain(table.iloc[:, i]))
    return table.to_csv(index=False, lineterminator="\n")
