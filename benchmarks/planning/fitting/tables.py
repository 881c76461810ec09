"""Random learning problems, and pools of the kinds that are on sale: clean, noisy, machine-made, partial, useless."""

import numpy as np

Rows = tuple[np.ndarray, np.ndarray]  # features, and targets with a column for each class (one column: a regression)


def random_table(rows: int, most_features: int, rng: np.random.Generator) -> Rows:
    features = int(np.exp(rng.uniform(np.log(4), np.log(most_features))))
    classes = rng.choice([1, 2, 2, 3, 5, 10, 10])
    relevance = np.arange(1, features + 1) ** -rng.uniform(0.2, 1.5)
    relevance /= np.linalg.norm(relevance)
    x = rng.standard_normal((rows, features), dtype=np.float32)
    if classes > 1 and rng.random() < 0.45:
        clusters = classes * rng.choice([1, 2, 4, 12])
        cluster = rng.choice(clusters, rows, p=rng.dirichlet(np.full(clusters, rng.choice([2, 30]))))
        centres = rng.normal(size=(clusters, features)) * relevance * rng.uniform(1, 5)
        x = x * rng.lognormal(0, rng.uniform(0, 0.4), centres.shape)[cluster] + centres[cluster]
        return (x / x.std(0)).astype(np.float32), np.eye(classes)[cluster % classes]
    units = rng.choice([2, 4, 8, 32])
    weights = rng.normal(size=(features, units)) * relevance[:, None]
    if rng.random() < 0.4:  # rules on single columns, which trees learn almost without error
        weights = np.eye(features)[:, rng.choice(features, units, p=relevance**2)]
    hidden = np.tanh((x @ weights + rng.normal(0, 0.6, units)) * np.exp(rng.uniform(-1, 2.5)))
    logits = hidden @ rng.normal(size=(units, classes))
    logits = (logits - logits.mean(0)) / logits.std(0).mean() + rng.normal(0, 0.4, classes)
    if classes == 1:
        return x, logits + rng.normal(0, np.exp(rng.uniform(-2.5, 0.5)), logits.shape)
    return x, np.eye(classes)[(logits + rng.gumbel(0, np.exp(rng.uniform(-4, 0.2)), logits.shape)).argmax(1)]


def random_pools(table: Rows, count: int, rng: np.random.Generator) -> list[Rows]:
    """`count` pools cut from the table, in a random order."""
    x, y = table
    if count > 1 and rng.random() < 0.45:
        by_class = y.shape[1] >= count and rng.random() < 0.5
        if by_class:
            cuts = np.sort(rng.choice(np.arange(1, y.shape[1]), count - 1, replace=False))
            part = np.digitize(y.argmax(1), cuts)
        else:
            key = x[:, rng.integers(3)] + rng.normal(0, rng.choice([0.01, 0.5, 2]), len(x))
            part = np.digitize(key, np.quantile(key, rng.dirichlet(np.full(count, 6)).cumsum()[:-1]))
        return [(x[part == pool], y[part == pool]) for pool in rng.permutation(count)]
    pools = [(x[pool::count], y[pool::count]) for pool in range(count)]
    spoilers = [_clean, _noisy, _noisy, _mistaken, _autolabelled, _autolabelled, _synthetic, _synthetic, _useless]
    pools[1:] = [spoilers[rng.integers(len(spoilers))](*pool, rng) for pool in pools[1:]]
    if count == 1 and rng.random() < 0.15:
        return [_noisy(x, y, rng)]
    return [pools[pool] for pool in rng.permutation(count)]


def _clean(x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> Rows:
    return x, y


def _noisy(x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> Rows:
    return x, np.where(rng.random((len(y), 1)) < rng.uniform(0.08, 0.55), rng.permutation(y), y)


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
    return x, said if y.shape[1] == 1 else np.eye(y.shape[1])[said.argmax(1)]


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
