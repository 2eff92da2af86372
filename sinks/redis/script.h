/*
 * script: what the Redis sink runs in the server. One call applies a run of steps at once, and unlike a MULTI it
 * stops at the first that fails, so marks are never stored past a change that was refused.
 *
 * An entry is a key, a hash's field or a collection's member. A table's index, a hash, counts the entries that the
 * table has written, so that only those are ever cleared away. Each step is four words:
 *
 *   fence   marks epoch -      fails unless the claim still holds
 *   mark    marks key value    and `unmark`
 *   table   index type expire  for the steps that follow; an empty index is none
 *   put     key field value    and `del`; `note` and `unnote` touch only the index
 *   move    key field -        takes an entry away, for the `patch` that follows
 *   patch   key field value    puts what `value` has on top of what was moved. An empty one changes nothing.
 *   clear   - - -              removes all that the index holds
 *   absorb  draft - -          the entries of an interrupted copy become the table's
 *   forget  draft - -
 *   adopt   draft - -          the entries of a whole copy replace the table's
 *   rename  index - -
 */
#pragma once

extern const char redis_script[];
