"""Learns features of scikit-learn's digits, classifies them, fills hidden pixels and draws a new one."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rbm import RBM, RBMClassifier, RBMImputer

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X / 16, y, random_state=0)

features = make_pipeline(RBM(100, n_iter=50, random_state=0), StandardScaler(), LogisticRegression(max_iter=2000))
print(f"accuracy on RBM features: {features.fit(X_train, y_train).score(X_test, y_test):.3f}")

classifier = RBMClassifier(random_state=0).fit(X_train, y_train)
print(f"accuracy of RBMClassifier: {classifier.score(X_test, y_test):.3f}")

hidden = np.random.default_rng(0).random(X_test.shape) < 0.2
filled = RBMImputer(n_iter=50, random_state=0).fit(X_train).transform(np.where(hidden, np.nan, X_test))
print(f"mean error of the filled pixels: {np.abs(filled - X_test)[hidden].mean():.3f}")

three = classifier.sample(y=3)[0].reshape(8, 8)
print("\n".join("".join("##" if pixel else "  " for pixel in row) for row in three))
