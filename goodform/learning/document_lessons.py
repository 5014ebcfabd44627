"""The lessons of one document, in whichever way extraction would read it."""

import functools

from goodform.errors import ConstraintError
from goodform.extraction.document_reader import DocumentReader
from goodform.extraction.labelled import LabelledText
from goodform.learning.lessons import Lesson
from goodform.learning.one_prompt_lessons import one_prompt_lessons
from goodform.learning.staged_lessons import FieldTeacher


async def lessons_of(reader: DocumentReader, example: LabelledText) -> list[Lesson]:
    """The reader's contract must have an adapter, whose prompts differ. No model is asked."""
    lessons: list[Lesson] = []
    make_teacher = functools.partial(FieldTeacher, example, lessons)
    staged = reader.staged_reader(example.text, make_teacher, is_example=True)
    try:
        others = reader.readers_beside(staged) if staged else [reader.whole]
    except ConstraintError:
        staged, others = None, [reader.whole]
    if staged:
        await staged.read()
    for other in others:
        lessons += one_prompt_lessons(other, example)
    return lessons
