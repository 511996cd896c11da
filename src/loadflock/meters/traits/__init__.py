"""What each home's load is consistent with: a car, night storage, heating, cooling, solar, absence.

`api` has the entry points. `conditions` holds what all homes share, and `power` what is measured
once for each bucket. Each trait then has a module that turns these into an `Estimate`.
"""
