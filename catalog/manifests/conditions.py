"""How and where it is measured: protocols and environments."""

from .fields import (
    ABSENT,
    Commit,
    Digest,
    Duration,
    Natural,
    Positive,
    Section,
    Text100,
    Text200,
    Text500,
    Text1000,
    Text2000,
    Token,
    Watts,
)


class Harness(Section):
    name: Text200
    version: Text100 = ABSENT
    repository: Text2000 = ABSENT
    commit: Commit = ABSENT


class Method(Section):
    timer: Token
    synchronization: Token = ABSENT
    compile_included: bool = ABSENT
    setup_included: bool = ABSENT
    warmup_iterations: Natural = ABSENT
    warmup_duration: Duration = ABSENT
    measured_iterations: Positive = ABSENT
    samples: Positive = ABSENT
    input_regeneration: Token = ABSENT
    outlier_policy: Text500 = ABSENT
    primary_statistic: Token


class CorrectnessMethod(Section):
    reference: Text500
    comparator: Token


class DevicePolicy(Section):
    clocks_locked: bool = ABSENT
    power_limit_watts: Watts = ABSENT
    persistence_mode: bool = ABSENT


class Comparability(Section):
    family: Token
    notes: Text1000 = ABSENT


class BenchmarkProtocol(Section):
    harness: Harness
    measurement: Method
    correctness: CorrectnessMethod = ABSENT
    device_policy: DevicePolicy = ABSENT
    comparability: Comparability = ABSENT


class Hardware(Section):
    vendor: Token
    product: Text200
    architecture: Token
    form_factor: Text100 = ABSENT
    memory_bytes: Positive = ABSENT
    count: Positive = ABSENT
    interconnect: Text200 = ABSENT


class Framework(Section):
    name: Token
    version: Text100


class Software(Section):
    operating_system: Text200 = ABSENT
    kernel: Text200 = ABSENT
    driver: Text100 = ABSENT
    cuda_toolkit: Text100 = ABSENT
    compiler: Text200 = ABSENT
    framework: Framework = ABSENT
    libraries: dict[Token, Text100] = ABSENT


class DeviceSettings(DevicePolicy):
    ecc_enabled: bool = ABSENT
    environment_variables: dict[Text200, Text500] = ABSENT


class ExecutionEnvironment(Section):
    hardware: Hardware
    software: Software
    settings: DeviceSettings = ABSENT
    image_digest: Digest = ABSENT
