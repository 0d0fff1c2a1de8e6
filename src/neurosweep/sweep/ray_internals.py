"""The one place where neurosweep reaches into Ray."""


def keep_off_the_network() -> None:
    """Call before Ray starts a head node. The package sets Ray's environment variables on import.

    Ray's dashboard process asks the clouds' metadata addresses where it is, also with usage reports and the dashboard
    switched off. No setting stops that, so the process is never started.
    """
    from ray._private.node import Node

    if not hasattr(Node, "start_api_server"):
        raise RuntimeError("This version of Ray cannot be kept off the network. Install the one in constraints.txt.")
    Node.start_api_server = lambda *arguments, **options: None
