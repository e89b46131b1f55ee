"""OpenVINO's sequence operations, spelled so that the CPU device gets them right."""
