"""Train, predict, explain, and the model file.

training          `train`: from a table to a model
options           its options, as one value
stages            its steps: split, choose a setting, test, refit
predictor         the fitted part: rows, recipe, index and vote
trained           `Model`: a predictor with the record of how it was made and how it did
record            that record
reproducing       the call and the command that repeat a run
summary           the model as one screen of text
predicting        votes to a table of predictions
augmenting        those predictions added to the caller's own table
evaluating        predictions against the truth
scored_rows       those predictions row by row, for the test rows and out of fold
segments          scores by the levels of a column
cutoffs           the table of thresholds
explaining        the voters behind a prediction
explanation       those as tables, and `explanation_text` as sentences
reasons           how far each column moved a prediction, by `shapley`, and `reasons_text`
effects           what a column does over all rows, and `importance` how much it is needed
variations        the predictions of rows with some cells changed, which those rest on
assessment        all that the test rows say of a predictor
adding            more rows for a tuned model
warming           the work that a first prediction would wait for
storage           the file, and `migrations` from its earlier formats
"""

from nearwise.model.explanation import Explanation
from nearwise.model.trained import Model, load
from nearwise.model.training import train

__all__ = ["Explanation", "Model", "load", "train"]
