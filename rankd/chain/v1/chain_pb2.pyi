from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class GetAuditRequest(_message.Message):
    __slots__ = ("limit", "before")
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    limit: int
    before: int
    def __init__(self, limit: _Optional[int] = ..., before: _Optional[int] = ...) -> None: ...

class AuditReport(_message.Message):
    __slots__ = ("chain_id", "height", "node_height", "trouble", "windows")
    CHAIN_ID_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    NODE_HEIGHT_FIELD_NUMBER: _ClassVar[int]
    TROUBLE_FIELD_NUMBER: _ClassVar[int]
    WINDOWS_FIELD_NUMBER: _ClassVar[int]
    chain_id: str
    height: int
    node_height: int
    trouble: str
    windows: _containers.RepeatedCompositeFieldContainer[AuditedWindow]
    def __init__(self, chain_id: _Optional[str] = ..., height: _Optional[int] = ..., node_height: _Optional[int] = ..., trouble: _Optional[str] = ..., windows: _Optional[_Iterable[_Union[AuditedWindow, _Mapping]]] = ...) -> None: ...

class AuditedWindow(_message.Message):
    __slots__ = ("height", "window", "root", "verdict", "node_root", "agrees", "differs")
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    WINDOW_FIELD_NUMBER: _ClassVar[int]
    ROOT_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    NODE_ROOT_FIELD_NUMBER: _ClassVar[int]
    AGREES_FIELD_NUMBER: _ClassVar[int]
    DIFFERS_FIELD_NUMBER: _ClassVar[int]
    height: int
    window: int
    root: bytes
    verdict: str
    node_root: bytes
    agrees: _containers.RepeatedScalarFieldContainer[str]
    differs: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, height: _Optional[int] = ..., window: _Optional[int] = ..., root: _Optional[bytes] = ..., verdict: _Optional[str] = ..., node_root: _Optional[bytes] = ..., agrees: _Optional[_Iterable[str]] = ..., differs: _Optional[_Iterable[str]] = ...) -> None: ...

class RankHeightRequest(_message.Message):
    __slots__ = ("sources", "targets", "accounts", "neurons", "input")
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    ACCOUNTS_FIELD_NUMBER: _ClassVar[int]
    NEURONS_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    sources: bytes
    targets: bytes
    accounts: bytes
    neurons: _containers.RepeatedCompositeFieldContainer[Neuron]
    input: Input
    def __init__(self, sources: _Optional[bytes] = ..., targets: _Optional[bytes] = ..., accounts: _Optional[bytes] = ..., neurons: _Optional[_Iterable[_Union[Neuron, _Mapping]]] = ..., input: _Optional[_Union[Input, _Mapping]] = ...) -> None: ...

class Neuron(_message.Message):
    __slots__ = ("account", "stake", "degree")
    ACCOUNT_FIELD_NUMBER: _ClassVar[int]
    STAKE_FIELD_NUMBER: _ClassVar[int]
    DEGREE_FIELD_NUMBER: _ClassVar[int]
    account: int
    stake: int
    degree: int
    def __init__(self, account: _Optional[int] = ..., stake: _Optional[int] = ..., degree: _Optional[int] = ...) -> None: ...

class Input(_message.Message):
    __slots__ = ("chain_id", "height", "base_height", "particles", "damping", "tolerance")
    CHAIN_ID_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    BASE_HEIGHT_FIELD_NUMBER: _ClassVar[int]
    PARTICLES_FIELD_NUMBER: _ClassVar[int]
    DAMPING_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    chain_id: str
    height: int
    base_height: int
    particles: int
    damping: float
    tolerance: float
    def __init__(self, chain_id: _Optional[str] = ..., height: _Optional[int] = ..., base_height: _Optional[int] = ..., particles: _Optional[int] = ..., damping: _Optional[float] = ..., tolerance: _Optional[float] = ...) -> None: ...

class RankHeightResponse(_message.Message):
    __slots__ = ("subtree_roots", "root", "window", "links")
    SUBTREE_ROOTS_FIELD_NUMBER: _ClassVar[int]
    ROOT_FIELD_NUMBER: _ClassVar[int]
    WINDOW_FIELD_NUMBER: _ClassVar[int]
    LINKS_FIELD_NUMBER: _ClassVar[int]
    subtree_roots: bytes
    root: bytes
    window: int
    links: int
    def __init__(self, subtree_roots: _Optional[bytes] = ..., root: _Optional[bytes] = ..., window: _Optional[int] = ..., links: _Optional[int] = ...) -> None: ...

class GetHeightsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Heights(_message.Message):
    __slots__ = ("chain_id", "heights")
    CHAIN_ID_FIELD_NUMBER: _ClassVar[int]
    HEIGHTS_FIELD_NUMBER: _ClassVar[int]
    chain_id: str
    heights: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, chain_id: _Optional[str] = ..., heights: _Optional[_Iterable[int]] = ...) -> None: ...
