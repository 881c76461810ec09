"""Random learning problems, and pools of the kinds that are on sale: clean, noisy, machine-made, partial, useless."""

import numpy as np

Rows = tuple[np.ndarray, np.ndarray]  # features, and targets with a column for each class (one column: a regression)


def random_table(rows: int, most_features: int, rng: np.random.Generator) -> Rows:
    features = int(np.exp(rng.uniform(np.log(4), np.log(most_features))))
    classes = rng.choice([1, 1, 1, 2, 2, 2, 3, 5, 10, 10, 20, 40])
    relevance = np.arange(1, features + 1) ** -rng.uniform(0, 1.5)
    relevance /= np.linalg.norm(relevance)
    x: np.ndarray = rng.standard_normal((rows, features), dtype=np.float32)
    if classes > 1 and rng.random() < 0.4 + classes / 60:
        return _clusters(x, classes, relevance, rng)
    if rng.random() < 0.55:  # columns that mostly measure the same few things
        causes = min(int(rng.integers(2, 6)), features)
        x = x[:, :causes] @ rng.normal(size=(causes, features)) + x * rng.lognormal(-1.3, 0.8, features)
        x = (x / x.std(0)).astype(np.float32)
    units = rng.choice([2, 4, 8, 32, 32])
    weights = rng.normal(size=(features, units)) * relevance[:, None]
    if rng.random() < 0.4:  # rules on single columns, which trees learn almost without error
        weights = np.eye(features)[:, rng.choice(features, units, p=relevance**2)]
    hidden = np.tanh((x @ weights + rng.normal(0, 0.6, units)) * np.exp(rng.uniform(-1, 2.5)))
    logits = hidden @ rng.normal(size=(units, classes))
    logits = (logits - logits.mean(0)) / logits.std(0).mean() + rng.normal(0, 0.4, classes)
    if classes > 1:
        return x, _one_hot((logits + rng.gumbel(0, np.exp(rng.uniform(-5, 0)), logits.shape)).argmax(1), classes)
    y = logits + rng.normal(0, np.exp(rng.uniform(-3.5, 0.1)), logits.shape)
    return x, np.exp(rng.uniform(0.2, 0.9) * y / y.std()) if rng.random() < 0.5 else y  # skewed, as prices are


def random_texts(rows: int, rng: np.random.Generator) -> Rows:
    """Counts of words. Each class draws a share of its words from a vocabulary of its own, and the rest from all."""
    classes, words, length = rng.choice([2, 4, 10, 30, 60]), rng.choice([200, 600]), rng.choice([5, 10, 25])
    labels = rng.choice(classes, rows, p=rng.dirichlet(np.full(classes, rng.choice([2, 30]))))
    frequency = np.arange(1, words + 1) ** -rng.uniform(0.7, 1.4)
    ranks = rng.choice(words, (rows, length), p=frequency / frequency.sum())
    vocabularies = np.stack([rng.permutation(words) for _ in range(classes)])
    is_own = rng.random(ranks.shape) < rng.uniform(0.7, 2) / length**0.6
    x = np.zeros((rows, words), np.float32)
    x[np.arange(rows)[:, None], np.where(is_own, vocabularies[labels[:, None], ranks], ranks)] = 1
    return x, _one_hot(labels, classes)


def _clusters(x: np.ndarray, classes: int, relevance: np.ndarray, rng: np.random.Generator) -> Rows:
    """Each class is some clusters near its centre. With many small, tight clusters the curve stays steep for long."""
    clusters = classes * rng.choice([1, 2, 5, 15, 40, 100])
    sizes = rng.lognormal(0, rng.uniform(0.1, 2.2), clusters)
    cluster, owner = rng.choice(clusters, len(x), p=sizes / sizes.sum()), np.arange(clusters) % classes
    alike = rng.uniform(0, 0.95) ** 2
    centres = alike**0.5 * rng.normal(size=(classes, x.shape[1]))[owner]
    centres += (1 - alike) ** 0.5 * rng.normal(size=centres.shape)
    centres *= relevance * np.exp(rng.uniform(0, 2)) * np.log(clusters + 1) ** 0.9
    x = x * rng.lognormal(0, rng.uniform(0, 0.4), centres.shape)[cluster] + centres[cluster]
    return (x / x.std(0)).astype(np.float32), _one_hot(owner[cluster], classes)


def _one_hot(labels: np.ndarray, classes: int) -> np.ndarray:
    return np.eye(classes, dtype=np.float32)[labels]


def random_pools(table: Rows, count: int, rng: np.random.Generator) -> list[Rows]:
    """`count` pools cut from the table: parts of the task, or a clean pool and then others with faults."""
    x, y = table
    if count > 1 and rng.random() < 0.25:
        by_class = y.shape[1] >= count and rng.random() < 0.5
        if by_class:
            cuts = np.sort(rng.choice(np.arange(1, y.shape[1]), count - 1, replace=False))
            part = np.digitize(y.argmax(1), cuts)
        else:
            key = x[:, rng.integers(3)] + rng.normal(0, rng.choice([0.01, 0.5, 2]), len(x))
            part = np.digitize(key, np.quantile(key, rng.dirichlet(np.full(count, 6)).cumsum()[:-1]))
        return [(x[part == pool], y[part == pool]) for pool in range(count)]
    if count == 1:
        return [_noisy(x, y, rng) if rng.random() < 0.12 else table]
    faults = {_clean: 1, _noisy: 7, _partial: 3, _mistaken: 1, _useless: 1.5}
    if x.shape[1] < 100:
        faults |= {_autolabelled: 2, _synthetic: 2}
    odds = np.array(list(faults.values()))
    kinds = [_clean, *(list(faults)[kind] for kind in rng.choice(len(odds), count - 1, p=odds / odds.sum()))]
    return [kind(x[pool::count], y[pool::count], rng) for pool, kind in enumerate(kinds)]


def _clean(x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> Rows:
    return x, y


def _noisy(x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> Rows:
    return x, np.where(rng.random((len(y), 1)) < rng.uniform(0.25, 0.85) ** 2, rng.permutation(y), y)


def _partial(x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> Rows:
    """Some of the classes, or the lower values, only."""
    labels = y.argmax(1) if y.shape[1] > 1 else y[:, 0]
    kept = labels <= np.quantile(labels, rng.uniform(0.35, 0.7))
    return x[kept], y[kept]


def _mistaken(x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> Rows:
    """Each class is often taken for one other."""
    return x, np.where(rng.random((len(y), 1)) < rng.uniform(0.1, 0.45), np.roll(y, 1, axis=1), y)


def _useless(x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> Rows:
    return x, rng.permutation(y)


def _autolabelled(x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> Rows:
    from sklearn.linear_model import Ridge
    from sklearn.tree import DecisionTreeRegressor

    seen = int(np.exp(rng.uniform(np.log(60), np.log(2500))))
    labeller = Ridge() if rng.random() < 0.5 else DecisionTreeRegressor(min_samples_leaf=3, random_state=0)
    said = labeller.fit(x[:seen], y[:seen]).predict(x).reshape(y.shape)
    return x, said if y.shape[1] == 1 else _one_hot(said.argmax(1), y.shape[1])


def _synthetic(x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> Rows:
    """Draws from a Gaussian for each class, fitted to a small sample."""
    seen, independent = int(np.exp(rng.uniform(np.log(100), np.log(3000)))), rng.random() < 0.4
    classes, made = y.argmax(1) if y.shape[1] > 1 else np.digitize(y[:, 0], [-0.5, 0.5]), x.copy()
    for name in np.unique(classes):
        if len(sample := x[:seen][classes[:seen] == name]) > 2:
            spread = np.diag(sample.var(0)) if independent else np.cov(sample.T)
            factor = np.linalg.cholesky(spread + 1e-4 * np.eye(len(spread)))
            made[classes == name] = sample.mean(0) + rng.normal(size=x[classes == name].shape) @ factor.T
    return made, y
