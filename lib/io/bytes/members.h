/* Unpacks the members of a regular file ahead of its reader, on threads of their own.
 *
 * Nothing says where members begin. So the file is cut into segments, and a helper takes one, looks in it for
 * a member's signature, and unpacks from there to the first member that begins in a later segment. The reader
 * takes that work only if its own last member ended just where the helper began. Whatever else there is,
 * damage included, the reader unpacks itself, so the result is that of one thread. */
#ifndef FEREG_IO_BYTES_MEMBERS_H
#define FEREG_IO_BYTES_MEMBERS_H

#include "io/bytes/unpacker.h"

typedef struct member_crew member_crew;

/* Starts helpers for what follows the reader's place. NULL if they would not help, or cannot be had. */
member_crew *crew_start(const unpacker *reader, int threads);

/* NULL is allowed. */
void crew_stop(member_crew *crew);

/* If a helper has begun at the reader's place, which is between members, replaces `bytes` with its work and
 * moves the reader to where it stopped. */
bool crew_take(member_crew *crew, unpacker *reader, buffer *bytes);

#endif
