"""The round trip with Gymnasium: record an agent's episodes, and train another on the fitted reward.

docs/episodes.md is the manual.
"""

import csv
import fcntl
import io
import itertools
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import iterate

from .driver import QsimWarning
from .results import Run

StateOf = Callable[[Any], Any]

_HEADER = b"run,env,episode,step,state,action,terminated,truncated\n"
_CONTINUOUS_STATE = (
    "the state {} is continuous, and episodes are fitted over a finite set of states. Give state=, a function from an "
    "observation to a name or a bin. Or save the policy's checkpoints, and give those to qsim.twin"
)
_CONTINUOUS_ACTION = (
    "the action {} is continuous, and episodes are fitted over a finite set of actions. "
    "Save the policy's checkpoints, and give those to qsim.twin"
)


def Record(env: Any, path: str | os.PathLike[str], state: StateOf | None = None) -> Any:
    """Wrap an environment, single or vector, so that each move is written to a CSV file that qsim.fit reads.

    state turns an observation into a state's name, or a tuple of bins. By default the observation is the state.
    Wrappers that are open at once may share a path, also across processes. They count as copies of one agent's world.
    """
    return _wrap(env, state, lambda: _Log(Path(path)).write)


def Rewarded(env: Any, fit: Run, state: StateOf | None = None) -> Any:
    """Wrap an environment, single or vector, so that its reward is −C(s,a), where C is the fitted cost.

    Give the state that Record was given, and train with the fit's discount.
    A move that the fit has no cost for pays as the dearest one does.
    """
    mdp = fit.result.get("mdp") or {}
    rewards = {
        (name, action): -cost
        for name, costs in zip(mdp.get("states", []), mdp.get("costs") or [], strict=False)
        for action, cost in zip(mdp["actions"], costs, strict=True)
        if cost is not None
    }
    if not rewards:
        raise ValueError(f"{fit.dir} has no fitted costs of states and actions; fit a log of episodes")
    least = min(rewards.values())
    states, actions = set(mdp["states"]), set(mdp["actions"])

    def pay(move: _Move) -> float:
        if move.episode == move.step == 0 and (move.state not in states or move.action not in actions):
            text = (
                f"The fit does not know the action {move.action} in the state {move.state}. It has names such as "
                f"{mdp['actions'][0]} and {mdp['states'][0]}. Name them as the log did: see the argument state."
            )
            warnings.warn(QsimWarning(text, "unknown-move"), stacklevel=2)
        return float(rewards.get((move.state, move.action), least))

    return _wrap(env, state, lambda: pay)


class _Move(NamedTuple):
    copy: int  # of the environment
    episode: int
    step: int
    state: str
    action: str
    terminated: int
    truncated: int


# A watcher sees each move. If it returns a number, that is the move's reward.
_Watcher = Callable[[_Move], float | None]


def _name(value: Any, refusal: str) -> str:
    """Name a state or an action. The parts of a tuple, an array or a dictionary are joined by spaces."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value)]
    if isinstance(value, list | tuple):
        return " ".join(_name(part, refusal) for part in value)
    if isinstance(value, float) and not value.is_integer():
        raise ValueError(refusal.format(f"with the value {value:.4g}"))
    return str(int(value) if isinstance(value, float | bool) else value)


class _Copy:
    """Where one copy of an environment stands."""

    def __init__(self, number: int, state_of: StateOf | None) -> None:
        self.number, self.state_of = number, state_of or (lambda observation: observation)
        self.episode, self.step = 0, 0
        self.state: str | None = None  # None between an episode's end and the next one's start

    def start(self, observation: Any) -> None:
        if self.step > 0:
            self.episode, self.step = self.episode + 1, 0
        self.state = _name(self.state_of(observation), _CONTINUOUS_STATE)

    def move(self, action: Any, observation: Any, terminated: bool, truncated: bool) -> _Move:
        if self.state is None:
            raise gymnasium.error.ResetNeeded("no episode is under way; call reset before step")
        taken = _name(action, _CONTINUOUS_ACTION)
        move = _Move(self.number, self.episode, self.step, self.state, taken, int(terminated), int(truncated))
        self.step += 1
        self.state = None if terminated or truncated else _name(self.state_of(observation), _CONTINUOUS_STATE)
        return move


def _is_continuous(space: Any) -> bool:
    """Whether a space holds fractions. One from 0 to 1 may be a one-hot code, so there the values will tell."""
    if not isinstance(space, gymnasium.spaces.Box) or space.dtype.kind != "f":
        return False
    return bool(np.any(space.low != 0) or np.any(space.high != 1))


def _wrap(env: Any, state_of: StateOf | None, open_watcher: Callable[[], _Watcher]) -> Any:
    vector = isinstance(env, VectorEnv)
    if not vector and not isinstance(env, gymnasium.Env):
        raise TypeError(
            f"{type(env).__name__} is no environment of Gymnasium's. With stable-baselines3, wrap each copy: "
            "make_vec_env(name, 8, wrapper_class=lambda env: qsim.gym.Record(env, path))"
        )
    observations = env.single_observation_space if vector else env.observation_space
    actions = env.single_action_space if vector else env.action_space
    if state_of is None and _is_continuous(observations):
        raise ValueError(_CONTINUOUS_STATE.format(f"of the shape {observations.shape}"))
    if _is_continuous(actions):
        raise ValueError(_CONTINUOUS_ACTION.format(f"of the shape {actions.shape}"))
    return (_Vector if vector else _Single)(env, state_of, open_watcher())


class _Single(gymnasium.Wrapper):  # type: ignore[misc]
    def __init__(self, env: Any, state_of: StateOf | None, watch: _Watcher) -> None:
        super().__init__(env)
        self._copy, self._watch = _Copy(0, state_of), watch

    def reset(self, **arguments: Any) -> Any:
        observation, info = self.env.reset(**arguments)
        self._copy.start(observation)
        return observation, info

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if self._copy.state is None and self._copy.step > 0:  # a wrapper within, such as Autoreset, began anew
            self._copy.start(observation)
        elif (paid := self._watch(self._copy.move(action, observation, terminated, truncated))) is not None:
            reward = paid
        return observation, reward, terminated, truncated, info

    def close(self) -> None:
        self._watch = _ignore  # which lets go of a log
        super().close()


class _Vector(VectorWrapper):  # type: ignore[misc]
    def __init__(self, env: Any, state_of: StateOf | None, watch: _Watcher) -> None:
        super().__init__(env)
        self._copies, self._watch = [_Copy(number, state_of) for number in range(env.num_envs)], watch
        # Copies made by make_vec may share their metadata with others, so the attribute is the surer.
        mode = getattr(env.unwrapped, "autoreset_mode", None) or env.metadata.get("autoreset_mode")
        self._mode = AutoresetMode(mode or AutoresetMode.NEXT_STEP)

    def _each(self, observations: Any) -> Iterable[tuple[_Copy, Any]]:
        return zip(self._copies, iterate(self.observation_space, observations), strict=True)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        chosen = (options or {}).get("reset_mask")  # read first, since reset removes it
        observations, info = self.env.reset(seed=seed, options=options)
        for copy, observation in self._each(observations):
            if chosen is None or chosen[copy.number]:
                copy.start(observation)
        return observations, info

    def step(self, actions: Any) -> Any:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        rewards = np.array(rewards, dtype=np.float64)
        taken: Iterator[Any] = iterate(self.action_space, actions)
        for (copy, observation), action in zip(self._each(observations), taken, strict=True):
            if copy.state is None:  # this step only began the next episode, and its action was ignored
                copy.start(observation)
                continue
            paid = self._watch(copy.move(action, observation, terminated[copy.number], truncated[copy.number]))
            if paid is not None:
                rewards[copy.number] = paid
            if copy.state is None and self._mode == AutoresetMode.SAME_STEP:
                copy.start(observation)
        return observations, rewards, terminated, truncated, info

    def close(self, **arguments: Any) -> None:
        self._watch = _ignore
        super().close(**arguments)


def _ignore(move: _Move) -> None:
    pass


class _Log:
    """A file that each move is appended to in one write, so that writers do not mix and a crash loses nothing.

    Each writer holds a shared lock. One that finds no other, and finds moves, starts a new run with a blank line.
    """

    _opened = itertools.count()

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.file = open(path, "a+b", buffering=0)  # noqa: SIM115
        self.name = f"{os.getpid()}-{next(self._opened)}"
        try:
            fcntl.flock(self.file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._start_run(path)
        except BlockingIOError:
            pass
        fcntl.flock(self.file, fcntl.LOCK_SH)
        last = self._tail().strip().rpartition(b"\n")[2].partition(b",")[0]
        self.run = int(last) + self._tail().endswith(b"\n\n") if last.isdigit() else 0

    def __del__(self) -> None:
        if hasattr(self, "file"):
            self.file.close()

    def _tail(self) -> bytes:
        length = 1 << 16
        return os.pread(self.file.fileno(), length, max(0, os.fstat(self.file.fileno()).st_size - length))

    def _start_run(self, path: Path) -> None:
        tail = self._tail()
        if not tail:
            self.file.write(_HEADER)
        elif os.pread(self.file.fileno(), len(_HEADER), 0) != _HEADER:
            raise FileExistsError(f"{path} holds something other than Record's episodes; give another path")
        elif tail != _HEADER and not tail.endswith(b"\n\n"):
            self.file.write(b"\n")
            text = (
                f"{path} holds episodes already, which a fit will read as another agent's. To start afresh, remove it."
            )
            warnings.warn(QsimWarning(text, "earlier-recording"), stacklevel=6)

    def write(self, move: _Move) -> None:
        line = io.StringIO()
        csv.writer(line, lineterminator="\n").writerow([self.run, f"{self.name}-{move.copy}", *move[1:]])
        self.file.write(line.getvalue().encode())
