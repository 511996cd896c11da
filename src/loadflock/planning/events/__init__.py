"""Dated events, and what they delivered.

spans, listing   read lists of dated spans, and of events
schedule         lays events on the data's slots, with their rebound and placebo windows
arms             tells the treated homes from the control group
baselines        what each home would have drawn
measuring        two passes over the homes: their curves together, then each one's energy
uncertainty      the error that all homes share on a day
effects          changes with their intervals, and each home's delivery
frames           the result's tables
response         a measured or assumed response, as `target`, `tariff` and `design` take it
"""
