"""Every use of OpenVINO that is private or bound to one release. Each asks `library.check_release` first."""
