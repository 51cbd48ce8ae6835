"""The `full` runtime: all of Python and its libraries, behind the process and kernel walls.

In the server: `parents`, `execution`, `scratch`, `watchdog`. Behind the walls: `parent`, `worker` and the rest,
which import only the standard library, because they run in the skill's own environment.
"""
