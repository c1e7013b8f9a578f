"""The only place that imports OpenVINO, because it must be imported without its telemetry."""

import sys

# OpenVINO reports its own import over the network, unless this package cannot be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402

__all__ = ["openvino"]
