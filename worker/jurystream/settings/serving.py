"""The servers that jurystream itself runs."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, FilePath, model_validator

from jurystream.settings.judging import user_folder
from jurystream.settings.kinds import Group, Port

HEALTH_PORT = 9464


class ServingSettings(Group):
    host: str = Field(
        "127.0.0.1", description="Where `serve`, `api`, and a worker's health and metrics, listen."
    )
    health_port: Port | None = Field(
        None, description="A worker's. Default: 9464, or any free port if taken."
    )
    kafka_port: Port = Field(9092, description="The local Kafka's port.")
    triton_port: Port = Field(8001, description="The gRPC port of `serve` and `up`.")
    triton_metrics_port: Port | None = Field(None, description="Triton's own metrics. Default: off.")
    triton_gpu_metrics: bool = Field(False, description="Add the GPUs' load to those, through NVIDIA's DCGM.")
    triton_cert_file: FilePath | None = Field(
        None, description="Makes `serve` use TLS: its certificate, in PEM."
    )
    triton_key_file: FilePath | None = Field(None, description="Its key, in PEM.")
    model_timeout: float = Field(
        60, gt=0, description="Seconds without an answer, after which a model counts as hung."
    )
    data_dir: Path = Field(
        default_factory=lambda: user_folder("XDG_DATA_HOME", ".local/share"),
        description="The local stack's topics and logs. Default: ~/.local/share/jurystream.",
    )
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = Field(
        "info", description="debug, info, warning or error."
    )

    @model_validator(mode="after")
    def _certificate_has_key(self) -> Self:
        if bool(self.triton_cert_file) != bool(self.triton_key_file):
            raise ValueError("triton_cert_file and triton_key_file go together")
        return self

    def private_triton(self) -> Self:
        """For a Triton that only this command uses."""
        return self.but(host="127.0.0.1", triton_port=0, triton_metrics_port=None, triton_cert_file=None)
