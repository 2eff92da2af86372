#include "cdc/mysql/intake.h"

#include "cdc/mysql/event.h"
#include "lib/mysql.h"
#include "lib/task.h"

#include <libdeflate.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { QUEUE_BYTES = 512 << 10, HUGE_EVENT_BYTES = 8 << 20, CHECKSUM_LEN = 4, CHECKSUM_CRC32 = 1 };
enum { SIP_BYTES = 32 << 10, MOST_SIPS = 8 };
enum { ERROR_NO_GRANT = 1227, ERROR_ACCESS_DENIED = 1045, ERROR_READING_LOG = 1236, ERROR_SAME_ID = 4052 };

struct intake {
	struct sql *sql;
	struct arena arena;
	struct dump_request request;
	struct task *reader;
	int arrived; /* an eventfd */
	bool ended;
	struct error failure;

	/* The helper thread's. */
	bool has_checksums, damaged;

	/* The loop's. */
	struct buf draining;
	size_t drained;
	int sips; /* small trades of buffers, one after the other */
	bool borrowing, bloated;

	pthread_mutex_t lock; /* over what follows */
	pthread_cond_t room;
	struct buf filling; /* | length:4 | event | ... */
	struct slice
	    lent; /* an event too large to copy, after those in `filling`; the thread waits for its return */
	bool awaited, stopping;
};

/* Each file's format description ends with its checksum's algorithm, and a checksum in any case. */
static bool strip_checksum(struct intake *intake, struct slice *event)
{
	if (event->len < EVENT_HEADER_LEN)
		return false;
	bool is_description = (uint8_t)event->ptr[EVENT_TYPE_AT] == EVENT_FORMAT_DESCRIPTION;
	if (is_description)
		intake->has_checksums = event->ptr[event->len - CHECKSUM_LEN - 1] == CHECKSUM_CRC32;
	if (is_description || !intake->has_checksums)
		return true;
	event->len -= CHECKSUM_LEN;
	struct wire sum = wire_of((struct slice){ event->ptr + event->len, CHECKSUM_LEN });
	return event->len >= EVENT_HEADER_LEN &&
	    libdeflate_crc32(0, event->ptr, event->len) == wire_uint(&sum, CHECKSUM_LEN);
}

static bool queue_event(void *arg, struct slice event)
{
	struct intake *intake = arg;
	if (!strip_checksum(intake, &event)) {
		intake->damaged = true;
		return false;
	}
	pthread_mutex_lock(&intake->lock);
	if (event.len < QUEUE_BYTES) {
		buf_add(&intake->filling, &(uint32_t){ (uint32_t)event.len }, sizeof(uint32_t));
		buf_add(&intake->filling, event.ptr, event.len);
	} else {
		intake->lent = event;
	}
	if (intake->awaited)
		eventfd_write(intake->arrived, 1);
	intake->awaited = false;
	while (!intake->stopping && (intake->filling.len >= QUEUE_BYTES || intake->lent.ptr != NULL))
		pthread_cond_wait(&intake->room, &intake->lock);
	bool wanted = !intake->stopping;
	pthread_mutex_unlock(&intake->lock);
	return wanted;
}

static bool read_events(void *handle, void *arg)
{
	struct intake *intake = arg;
	return dump_run(handle, &intake->request, queue_event, intake);
}

static void explain_failure(struct intake *intake, struct error *err)
{
	int code = intake->sql->code;
	if (code == ERROR_SAME_ID || (code == ERROR_READING_LOG && strstr(err->message, "same server"))) {
		error_set(err, ERROR_TRANSIENT, "another reader of the log has the server id %u",
		    intake->request.server_id);
		error_hint(err, "Give each job and each replica its own server-id.");
	} else if (code == ERROR_READING_LOG) {
		error_hint(err,
		    "If the log was purged, or this is another server, run \"st-agent resync JOB --all\"; "
		    "and raise binlog_expire_logs_seconds.");
	} else if (code == ERROR_NO_GRANT || code == ERROR_ACCESS_DENIED) {
		error_hint(err, "Run GRANT REPLICATION SLAVE ON *.* TO the job's user.");
	}
}

static void reader_main(void *arg)
{
	struct intake *intake = arg;
	if (mysql_blocking(intake->sql, read_events, intake, &intake->failure))
		error_set(
		    &intake->failure, ERROR_TRANSIENT, "an event is %s", intake->damaged ? "damaged" : "unwanted");
	else
		explain_failure(intake, &intake->failure);
	error_prefix(&intake->failure, "cannot read the binary log");
	intake->ended = true;
	eventfd_write(intake->arrived, 1);
}

struct intake *intake_start(struct sql *sql, const struct dump_request *request)
{
	struct intake *intake = NEW(struct intake);
	intake->sql = sql;
	intake->request = *request;
	intake->request.file = arena_strdup(&intake->arena, request->file);
	intake->request.gtids.ptr = arena_copy(&intake->arena, request->gtids.ptr, request->gtids.len);
	intake->arrived = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	pthread_mutex_init(&intake->lock, NULL);
	pthread_cond_init(&intake->room, NULL);
	intake->reader = task_start(reader_main, intake);
	return intake;
}

void intake_stop(struct intake *intake)
{
	if (intake == NULL)
		return;
	pthread_mutex_lock(&intake->lock);
	intake->stopping = true;
	pthread_cond_signal(&intake->room);
	pthread_mutex_unlock(&intake->lock);
	task_stop(&intake->reader);
	sql_close(intake->sql);
	close(intake->arrived);
	pthread_cond_destroy(&intake->room);
	pthread_mutex_destroy(&intake->lock);
	buf_free(&intake->filling);
	buf_free(&intake->draining);
	arena_free(&intake->arena);
	free(intake);
}

/* Trades the drained buffer for the filled one or, if that is empty, borrows the large event if there is one. */
static void refill(struct intake *intake, struct slice *large)
{
	struct buf empty = intake->draining;
	empty.len = intake->drained = 0;
	pthread_mutex_lock(&intake->lock);
	if (intake->borrowing)
		intake->lent = (struct slice){ 0 };
	intake->draining = intake->filling;
	intake->filling = empty;
	intake->borrowing = intake->draining.len == 0 && intake->lent.ptr != NULL;
	*large = intake->lent;
	pthread_cond_signal(&intake->room);
	pthread_mutex_unlock(&intake->lock);
}

/* A reader at the thread's heels would fight it for the lock at every event, so it is made to pause. */
static bool is_too_eager(struct intake *intake)
{
	bool sipped = intake->draining.len > 0 && intake->draining.len < SIP_BYTES;
	intake->sips = sipped && intake->sips < MOST_SIPS ? intake->sips + 1 : 0;
	return intake->sips == MOST_SIPS;
}

bool intake_next(struct intake *intake, struct slice *event)
{
	uint32_t len;
	if (intake->drained == intake->draining.len) {
		if (is_too_eager(intake))
			return false;
		refill(intake, event);
	}
	if (intake->draining.len == 0) {
		intake->bloated |= intake->borrowing && event->len > HUGE_EVENT_BYTES;
		return intake->borrowing;
	}
	memcpy(&len, intake->draining.ptr + intake->drained, sizeof len);
	*event = (struct slice){ intake->draining.ptr + intake->drained + sizeof len, len };
	intake->drained += sizeof len + len;
	return true;
}

bool intake_wait(struct intake *intake, int timeout_ms, struct error *err)
{
	eventfd_t count;
	eventfd_read(intake->arrived, &count);
	pthread_mutex_lock(&intake->lock);
	bool empty = intake->awaited = intake->filling.len == 0 && intake->lent.ptr == NULL;
	pthread_mutex_unlock(&intake->lock);
	if (!empty)
		return task_yield(err);
	if (!intake->ended)
		return task_wait_fd(intake->arrived, EV_READ, timeout_ms, err) >= 0;
	*err = intake->failure;
	return false;
}

bool intake_is_bloated(const struct intake *intake)
{
	return intake->bloated;
}
