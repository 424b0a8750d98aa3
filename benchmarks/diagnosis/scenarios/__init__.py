"""Fleets of several kinds whose last chain is faulty, or is sound and looks suspicious.

The scenarios were written without sight of the diagnosis's rules. They are model-labelled: a model wrote each one and
named its first cause. The roles are played by the scripted model, and the services and their data are made up.

The first cause is what made the outcome missing or empty, followed upstream as long as one fault explains the next.
Otherwise it is what cost the outcome content or made it wrong. A fault that changed nothing is not a cause.
"""
