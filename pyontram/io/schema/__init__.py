"""What a saved model holds, entry by entry. docs/file-format.md describes it for readers in any language.

These classes are the format. They know nothing of the records that the package computes with: ``writing`` and
``reading`` translate between the two, so a record or a field can be renamed without changing any file. Once a release
has written a version, a change here needs a new ``VERSION``, a step in ``migrations`` and new fixtures.
"""

VERSION = 2
