"""Forecasts of daily energy and peak, of the load curve and of the months ahead, and backtests."""
