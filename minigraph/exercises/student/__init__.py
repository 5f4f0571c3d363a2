"""The student's side of the course.

`commands` and `watch` serve a terminal, on top of a `folder` and the `progress` made in it.
`interactive` serves a notebook, where there need be no folder.
"""
