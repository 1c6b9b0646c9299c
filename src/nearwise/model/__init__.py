"""Train, predict, explain, and the model file.

training    `train`: split, tune, test, refit
predictor   the fitted part: rows, recipe, index and vote
trained     `Model`: a predictor with the record of how it was made and how it did
record      that record
summary     the model as one screen of text
cautions    findings about the rows and the tuning
predicting  votes to a table of predictions
evaluating  predictions against the truth
explaining  the voters behind a prediction
storage     the file
"""

from nearwise.model.explaining import Explanation
from nearwise.model.trained import Model, load
from nearwise.model.training import train

__all__ = ["Explanation", "Model", "load", "train"]
