"""The search for a tariff.

sums       two passes over the homes, after which a candidate costs a few small products
shapes     the windows that a day may be divided into, and the steps from one to the next
search     scores candidates, and follows the best at each share of losers
drafting   turns a candidate into a tariff, and that into a file
proposals  picks a few candidates, and bills them exactly
designer   runs those steps, and checks the choice on later days
"""
