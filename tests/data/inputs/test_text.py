import numpy as np
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import TfidfVectorizer

from pyontram.data.inputs.text import Vocabulary


def test_words_weigh_as_in_scikit_learn():
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(["Poor", "fair", "fine", "wine", "red", "dry"], 5)) for _ in range(60)]
    new = [*texts[:9], "never seen"]
    theirs = TfidfVectorizer(ngram_range=(1, 2), min_df=3, binary=True, smooth_idf=False).fit(texts).transform(new)
    ours = Vocabulary.learn(texts).encode(new).weights
    # The columns have another order, which the products of rows do not see.
    assert_allclose((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray(), atol=1e-6)
