/* ledger: the disk's side of a depot. Every call blocks. */
#pragma once

#include "sinks/file/depot.h"

#define DEPOT_PREFIX ".st-agent-"

struct ledger {
	char *folder;
	char run[17];       /* starts the name of each draft of this process */
	int lock;           /* the folder, or -1 */
	bool settled;       /* what is here equals the disk, and no move is pending */
	struct map marks;   /* "OWNER KEY" to text */
	struct map lengths; /* a path that the job has adopted, to an int64_t: its committed bytes, or -1 */
};

/* Reads the marks and lengths, and changes nothing on the disk. */
bool ledger_peek(struct ledger *ledger, struct error *err);
/* Takes the lock and finishes the last commit. Without `make`, it leaves a missing folder missing. */
bool ledger_settle(struct ledger *ledger, bool make, struct error *err);
/* After the caller has changed `marks`. */
bool ledger_commit(struct ledger *ledger, const struct drafts *drafts, struct error *err);
void ledger_set_length(struct ledger *ledger, const char *path, int64_t length);
void ledger_close(struct ledger *ledger);
