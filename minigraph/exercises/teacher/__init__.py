"""The teacher's side of the course.

`intake` sorts what was handed in by student, with the naming rules in `platforms`. `submission`
finds each exercise in one student's files, `gradebook` turns the results into marks, and `commands`
shows them. `autograder` does the same for one student on Gradescope.
"""
