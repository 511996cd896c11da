import numpy as np
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfTransformer

import loadflock

VARIANTS = [
    loadflock.EntropyFuzzyCMeans,
    loadflock.NoiseFuzzyCMeans,
    loadflock.GustafsonKessel,
    loadflock.KernelFuzzyCMeans,
    loadflock.GraphFuzzyCMeans,
]


def groups(n_rows, n_features, n_clusters, seed=0, gap=12.0):
    """Unit Gaussians whose centres lie along a line, and their labels."""
    rng = np.random.default_rng(seed)
    labels = np.arange(n_rows) % n_clusters
    direction = rng.uniform(0.5, 1, n_features)
    centres = np.outer(np.arange(n_clusters) * gap, direction / np.linalg.norm(direction))
    return centres[labels] + rng.normal(size=(n_rows, n_features)), labels


def documents(n_documents, n_words, n_topics, seed=0):
    """TF-IDF of 60 words each, of which a quarter come from the topic's own 100."""
    rng = np.random.default_rng(seed)
    topics, zipf = rng.integers(n_topics, size=n_documents), 1 / np.arange(1, n_words + 1)
    common = rng.choice(n_words, (n_documents, 45), p=zipf / zipf.sum())
    own = rng.integers(n_words, size=(n_topics, 100))
    words = np.c_[common, own[topics[:, None], rng.integers(100, size=(n_documents, 15))]]
    places = np.repeat(np.arange(n_documents), 60), words.ravel()
    counts = csr_array((np.ones(words.size), places), (n_documents, n_words))
    return TfidfTransformer().fit_transform(counts), topics


def public_set(folder, name):
    return [np.loadtxt(folder / "clustering" / f"{name}.{part}.gz") for part in ("data", "labels0")]
