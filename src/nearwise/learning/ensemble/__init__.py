"""Models that estimate each row's target, so that rows can be placed and adjusted by it.

They never answer a query themselves. Each is fitted once for each fold of the training rows. A
training row is estimated by the models that did not see it, and a query by all of them.

    encoder   columns as bounded numbers that no wild cell or blank can upset
    learner   what a model must provide, and `learners/` has a file for each
    stacking  the shares in which several predictions are best blended
    fitted    `Ensemble`: the fitted models as plain arrays
    fitting   from a table's folds to an `Ensemble`

Only `fitting` needs LightGBM and scipy, and it imports them when it runs.
"""
