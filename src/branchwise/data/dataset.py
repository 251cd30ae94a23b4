"""A directory of episodes, read one decision at a time."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from branchwise.data.decision import EXTENDED, Decision
from branchwise.data.episode import Episode
from branchwise.errors import require
from branchwise.instances.fingerprint import Fingerprint, select_prototypes
from branchwise.storage import container
from branchwise.storage.filesystem import PathLike, wrap_os_error
from branchwise.storage.workspace import MANIFEST_NAME, read_manifest

EPISODE_PATTERN = r"episode-\d{7}\.safetensors"
_VALIDATION_FRACTION = 0.15
_CACHE_BYTES = 1 << 30


def get_episode_path(directory: Path, episode_index: int) -> Path:
    return directory / f"episode-{episode_index:07}.safetensors"


def list_episode_paths(directory: Path) -> list[Path]:
    return sorted(path for path in directory.glob("*") if re.fullmatch(EPISODE_PATTERN, path.name))


class Dataset:
    """Decisions indexed across episodes. At most 1 GiB of them is kept in memory."""

    def __init__(self, episodes: Iterable[Episode], description: dict) -> None:
        self.solves = list(episodes)
        self.episodes = [episode for episode in self.solves if len(episode)]
        self.description = description
        self.starts = np.cumsum([0, *map(len, self.episodes)])
        self._cache: dict[tuple[int, str], Decision] = {}
        self._cached_bytes = 0

    def __len__(self) -> int:
        return int(self.starts[-1])

    @property
    def seconds(self) -> float:
        """The CPU time of collecting. It includes the solves that recorded no decision."""
        return sum(solve.description["seconds"] for solve in self.solves)

    def get_decision(self, index: int, features: str) -> Decision:
        if cached := self._cache.get((index, features)):
            return cached
        episode_index = int(np.searchsorted(self.starts, index, side="right")) - 1
        episode, start = self.episodes[episode_index], self.starts[episode_index]
        decision = episode.get_decision(index - start, features)
        if features and self._cached_bytes < _CACHE_BYTES:
            self._cache[index, features] = decision
            state = decision.graph or vars(decision.local).values()
            self._cached_bytes += sum(array.nbytes for array in state) + 2000
        return decision

    def require_features(self, features: str) -> None:
        stored = [
            *self.description["features"],
            *[EXTENDED] * ("extra_features" in self.description),
        ]
        label = "the network's extra" if features == EXTENDED else features
        require(
            features in stored,
            f"{self.episodes[0].path.parent}: was collected without {label} features",
        )

    def split(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Return disjoint training and validation indices, split by instance.

        The data of a single instance is split by episode, and that of a single episode by position.
        """
        require(len(self) > 1, "the data set has 1 decision, which leaves none to validate on")
        lengths, indices = np.diff(self.starts), np.arange(len(self))
        group_ids = np.repeat([e.description["content"] for e in self.episodes], lengths)
        if len(np.unique(group_ids)) == 1:
            group_ids = np.repeat(np.arange(len(lengths)), lengths)
        groups = np.random.default_rng(seed).permutation(np.unique(group_ids))
        if len(groups) == 1:
            group_ids, groups = indices, indices[::-1]
        validation_count = max(1, round(_VALIDATION_FRACTION * len(groups)))
        is_validation = np.isin(group_ids, groups[:validation_count])
        return indices[~is_validation], indices[is_validation]

    def get_content_hashes(self) -> set[str]:
        """Return every hash that identifies one of the solved instances."""
        keys = "content", "canonical_hash"
        return {value for e in self.episodes for key in keys if (value := e.description.get(key))}

    def get_episodes(self, indices: np.ndarray) -> list[Episode]:
        episode_indices = np.unique(np.searchsorted(self.starts, indices, side="right") - 1)
        return [self.episodes[episode_index] for episode_index in episode_indices]

    def take_fraction(self, fraction: float) -> Dataset:
        """Return the leading episodes that hold `fraction` of the decisions, and at least two."""
        episode_count = int(np.searchsorted(self.starts, max(2, fraction * len(self))))
        return Dataset(self.episodes[:episode_count], self.description)

    def select_prototypes(self) -> list[Fingerprint]:
        return select_prototypes(episode.description["fingerprint"] for episode in self.episodes)

    def as_json(self) -> dict:
        return self.description | {
            "kind": "data",
            "decisions": len(self),
            "episodes": len(self.episodes),
            "models": len({episode.description["content"] for episode in self.episodes}),
            "truncated_episodes": sum(not e.description["finished"] for e in self.episodes),
            "seconds": self.seconds,
            "bytes": sum(episode.path.stat().st_size for episode in self.episodes),
        }

    def summary(self) -> str:
        metadata = self.as_json()
        return (
            "{decisions} decisions of the {behaviour} behaviour, from {episodes} solves of "
            "{models} models ({truncated_episodes} truncated)\n".format(**metadata)
            + f"features: {', '.join(metadata['features'])}; {metadata['bytes'] / 1e6:.1f} MB; "
            f"collected in {metadata['seconds']:.0f} CPU seconds"
        )


def is_dataset(source: Dataset | PathLike) -> bool:
    """Return whether `source` is a data set, or a directory written by `collect`."""
    if isinstance(source, Dataset):
        return True
    with wrap_os_error(Path(source)):
        has_manifest = (Path(source) / MANIFEST_NAME).is_file()
    return has_manifest and "behaviour" in read_manifest(Path(source))


def open_data(source: Dataset | PathLike) -> Dataset:
    """Open a directory written by `collect`, and check every file in it."""
    if isinstance(source, Dataset):
        return source
    directory = Path(source)
    with wrap_os_error(directory):
        directory.stat()
    require(is_dataset(directory), f"{directory}: is not a data set made by collect")
    manifest = read_manifest(directory)
    container.check_format(directory, manifest["format"])
    dataset = Dataset(map(Episode, list_episode_paths(directory)), manifest)
    require(len(dataset), f"{directory}: holds no decisions yet; rerun collect")
    return dataset
