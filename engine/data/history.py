"""Dates in US economic history, for real data only."""

# The month after each NBER peak through the trough, as in FRED's USREC series.
NBER_RECESSIONS = (
    "1926-11:1927-11",
    "1929-09:1933-03",
    "1937-06:1938-06",
    "1945-03:1945-10",
    "1948-12:1949-10",
    "1953-08:1954-05",
    "1957-09:1958-04",
    "1960-05:1961-02",
    "1970-01:1970-11",
    "1973-12:1975-03",
    "1980-02:1980-07",
    "1981-08:1982-11",
    "1990-08:1991-03",
    "2001-04:2001-11",
    "2008-01:2009-06",
    "2020-03:2020-04",
)

EVENTS = {
    "1973-10": "Oil embargo",
    "1979-01": "Second oil shock",
    "1987-10": "Black Monday",
    "1997-07": "Asian crisis",
    "2000-03": "Dot-com peak",
    "2008-09": "Lehman fails",
    "2016-06": "Brexit vote",
    "2020-03": "Covid-19",
}
