/* The Jdbc sink's planner and backlog, against a model of a target that enforces its keys after every row. */
#include "lib/encode.h"
#include "lib/task.h"
#include "sinks/jdbc/backlog.h"
#include "tests/unit/unit.h"

enum { ID, UNIQUE, BODY, COLUMNS, KEYS = 12, SEEDS = 4000, MOST_CHANGES = 40 };

/* A row for each key, as numbers; or for a bag, how many there are of the row that is all that number. */
struct model {
	int held[KEYS], unique[KEYS], body[KEYS];
};

struct trial {
	uint64_t random;
	struct arena arena;
	struct plan_rules rules;
	struct model source, target;
	struct backlog *backlog; /* or NULL */
	int held;
};

static int pick(struct trial *trial, int below)
{
	trial->random = trial->random * 6364136223846793005U + 1442695040888963407U;
	return (int)((trial->random >> 33) % (uint64_t)below);
}

static struct value number(struct trial *trial, int value)
{
	const char *text = arena_printf(&trial->arena, "%d", value);
	return value_of(text, strlen(text));
}

static int number_in(struct value value)
{
	int64_t number = 0;
	assert_true(value.state == VALUE_SET && parse_int(value_slice(value), &number));
	return (int)number;
}

static struct value *image(struct trial *trial, int id, int unique, int body)
{
	struct value *row = ARENA_NEW(&trial->arena, struct value, COLUMNS);
	row[ID] = number(trial, id);
	row[UNIQUE] = number(trial, unique);
	row[BODY] = number(trial, body);
	return row;
}

static bool is_taken(const struct model *model, int unique, int but_for)
{
	for (int id = 0; id < KEYS; id++)
		if (id != but_for && model->held[id] && model->unique[id] == unique)
			return true;
	return false;
}

static void store(struct trial *trial, int id, const struct value *row)
{
	struct model *target = &trial->target;
	target->held[id] = 1;
	if (row[UNIQUE].state != VALUE_ABSENT)
		target->unique[id] = number_in(row[UNIQUE]);
	if (row[BODY].state != VALUE_ABSENT)
		target->body[id] = number_in(row[BODY]);
	assert_false(trial->rules.in_unique != NULL && is_taken(target, target->unique[id], id));
}

static bool apply_step(void *arg, const struct plan_step *step, struct error *err UNUSED)
{
	struct trial *trial = arg;
	for (size_t i = 0; i < step->count; i++) {
		const struct value *row = step->rows[i];
		int id = number_in(row[ID]), *held = &trial->target.held[id];
		if (trial->rules.find.count == 0) {
			*held += step->kind == STEP_INSERT ? 1 : -(int)step->counts[i];
			assert_true(*held >= 0);
		} else if (step->kind == STEP_DELETE) {
			*held = 0;
		} else {
			bool whole = row_is_whole(row, COLUMNS);
			assert_true(
			    step->kind == STEP_UPDATE ? *held && (!whole || trial->rules.can_update) : whole);
			assert_true(step->kind != STEP_INSERT || !*held);
			assert_true(step->kind != STEP_UPSERT || trial->rules.can_upsert);
			assert_true(!whole || i == 0 || number_in(step->rows[i - 1][ID]) < id);
			store(trial, id, row);
		}
	}
	return true;
}

/* What the sink does with a change that the plan refuses. */
static void apply_alone(struct trial *trial, const struct change *change)
{
	struct model *target = &trial->target;
	assert_int_equal(change->kind, CHANGE_UPDATE);
	int from = number_in(change_old_row(change)[ID]), to = number_in(change->after[ID]);
	assert_true(target->held[from] && (from == to || !target->held[to]));
	target->held[from] = 0;
	target->unique[to] = target->unique[from];
	target->body[to] = target->body[from];
	store(trial, to, change->after);
}

static void leave_out(struct trial *trial, struct change *change)
{
	bool minimal = pick(trial, 2);
	for (int i = UNIQUE; i < COLUMNS; i++) {
		if (change->after != NULL && value_equal(change->before[i], change->after[i]) && pick(trial, 2))
			change->after[i].state = VALUE_ABSENT;
		if (minimal)
			change->before[i].state = VALUE_ABSENT;
	}
	if (minimal && change->after != NULL && value_equal(change->before[ID], change->after[ID]) &&
	    pick(trial, 2))
		change->before = NULL;
}

static struct change change_keyed(struct trial *trial)
{
	struct model *source = &trial->source;
	int id = pick(trial, KEYS), to = pick(trial, KEYS), unique = source->unique[id], body = source->body[id];
	struct change change = { .kind = !source->held[id] ? CHANGE_INSERT
		    : pick(trial, 5)                       ? CHANGE_UPDATE
		                                           : CHANGE_DELETE };
	change.flags = pick(trial, 8) == 0 ? CHANGE_UNSURE : 0;
	change.before = source->held[id] ? image(trial, id, unique, body) : NULL;
	to = change.kind == CHANGE_UPDATE && !source->held[to] && pick(trial, 2) ? to : id;
	source->held[id] = 0;
	for (bool again = pick(trial, 2); again || is_taken(source, unique, -1); again = false)
		unique = pick(trial, KEYS + 1);
	if (change.kind != CHANGE_DELETE) {
		source->held[to] = 1;
		source->unique[to] = unique;
		source->body[to] = pick(trial, 2) ? body : pick(trial, 1000);
		change.after = image(trial, to, unique, source->body[to]);
	}
	if (change.before != NULL)
		leave_out(trial, &change);
	return change;
}

static struct change change_bag(struct trial *trial)
{
	int from = pick(trial, 4), to = pick(trial, 4);
	struct change change = { .kind = trial->source.held[from] ? (uint8_t)pick(trial, 3) : CHANGE_INSERT };
	if (change.kind != CHANGE_INSERT) {
		trial->source.held[from]--;
		change.before = image(trial, from, from, from);
	}
	if (change.kind != CHANGE_DELETE) {
		trial->source.held[to]++;
		change.after = image(trial, to, to, to);
	}
	return change;
}

static void drain(struct trial *trial, struct plan *plan)
{
	struct error err;
	assert_true(
	    trial->backlog == NULL || backlog_drain(trial->backlog, &trial->rules, apply_step, trial, &err));
	assert_true(plan_drain(plan, PLAN_WHOLE, apply_step, trial, &err));
}

static void put_off(struct trial *trial, struct plan *plan)
{
	struct error err;
	plan_sort(plan);
	if (trial->backlog == NULL || !backlog_suits(trial->backlog, plan))
		drain(trial, plan);
	else
		trial->held += backlog_add(trial->backlog, plan, &err);
}

static void run_write(struct trial *trial)
{
	struct plan plan = { .rules = &trial->rules };
	for (int left = pick(trial, MOST_CHANGES); left > 0; left--) {
		struct change change = trial->rules.find.count ? change_keyed(trial) : change_bag(trial);
		if (!plan_add(&plan, &change)) {
			drain(trial, &plan);
			apply_alone(trial, &change);
		} else if (trial->backlog != NULL && pick(trial, 4) == 0) {
			put_off(trial, &plan);
		}
	}
	put_off(trial, &plan);
	drain(trial, &plan);
	for (int id = 0; id < KEYS; id++) {
		assert_int_equal(trial->target.held[id], trial->source.held[id]);
		if (trial->source.held[id]) {
			assert_int_equal(trial->target.unique[id], trial->source.unique[id]);
			assert_int_equal(trial->target.body[id], trial->source.body[id]);
		}
	}
}

static struct table *make_table(bool keyed)
{
	static uint16_t id_column[] = { ID };
	struct table *table = table_new("shop", NULL, "t");
	for (int i = 0; i < COLUMNS; i++)
		table_add_column(table, "c")->type = (struct type){ .kind = TYPE_INTEGER, .length = 32 };
	table->identity = (struct key){ id_column, keyed };
	return table;
}

/* Returns how many plans went through the backlog. */
static int run_trials(bool keyed, struct backlog *backlog)
{
	int held = 0;
	static const bool in_unique[COLUMNS] = { [UNIQUE] = true };
	struct table *table = make_table(keyed);
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct trial trial = { .random = seed, .backlog = backlog };
		trial.rules = (struct plan_rules){ .table = table,
			.find = table->identity,
			.in_unique = seed & 1 ? in_unique : NULL,
			.unsure = seed & 2,
			.can_upsert = seed & 4,
			.can_update = seed & 8,
			.stretch = seed & 16 ? 3 : 0 };
		for (int write = 0; write < 4; write++)
			run_write(&trial);
		held += trial.held;
		arena_free(&trial.arena);
	}
	table_unref(table);
	return held;
}

static void test_collapsed_changes_give_the_source_and_break_no_key(void **state UNUSED)
{
	run_trials(true, NULL);
}

static void test_a_bag_keeps_its_counts(void **state UNUSED)
{
	run_trials(false, NULL);
}

static void run_trials_with_backlog(void *held)
{
	struct backlog backlog = { 0 };
	*(int *)held = run_trials(true, &backlog);
	backlog_clear(&backlog);
}

static void test_plans_that_are_put_off_give_the_source_and_break_no_key(void **state UNUSED)
{
	int held = 0;
	task_run_loop(run_trials_with_backlog, &held);
	assert_true(held > SEEDS);
}

static bool count_rows(void *count, const struct plan_step *step, struct error *err UNUSED)
{
	*(size_t *)count += step->count;
	return true;
}

static struct value random_key(struct trial *trial, enum type_kind kind)
{
	static const char *const starts[] = { "", "a", "customer/", "customer/0000000000000000000000/" };
	if (kind == TYPE_INTEGER)
		return number(trial, (pick(trial, 1 << 30) - (1 << 29)) / (1 << pick(trial, 24)));
	const char *text = arena_printf(
	    &trial->arena, "%s%0*x", starts[pick(trial, COUNT(starts))], 70 * pick(trial, 2), pick(trial, 5000));
	return value_of(text, strlen(text));
}

static void test_large_plans_are_sorted_as_their_merge_expects(void **state UNUSED)
{
	for (uint64_t seed = 0; seed < 40; seed++) {
		struct trial trial = { .random = seed };
		struct table *table = table_new("d", NULL, "t");
		enum type_kind kind = table_add_column(table, "id")->type.kind =
		    seed % 2 ? TYPE_INTEGER : TYPE_TEXT;
		struct plan_rules rules = { .table = table, .find = { (uint16_t[]){ ID }, 1 } };
		struct plan plan = { .rules = &rules };
		size_t count = 1 + (size_t)pick(&trial, 5000);
		uintptr_t rows = 0;
		for (size_t i = 0; i < count; i++) {
			struct value *row = ARENA_NEW(&trial.arena, struct value, 1);
			*row = random_key(&trial, kind);
			rows ^= (uintptr_t)row;
			assert_true(plan_add(&plan, &(struct change){ .table = table, .after = row }));
		}
		plan_sort(&plan);
		VEC_FOREACH (entry, &plan.entries) {
			rows ^= (uintptr_t)entry->row;
			assert_int_equal(entry->rank, plan_rank(&rules, entry->row));
			assert_true(entry == plan.entries.items || plan_compare(&rules, entry - 1, entry) <= 0);
		}
		assert_int_equal(rows, 0);
		plan_clear(&plan);
		table_unref(table);
		arena_free(&trial.arena);
	}
}

static void test_a_hot_row_is_written_once(void **state UNUSED)
{
	struct table *table = make_table(true);
	struct trial trial = { .rules = { .table = table, .find = table->identity, .can_update = true } };
	struct plan plan = { .rules = &trial.rules };
	struct error err;
	size_t written = 0;
	for (int i = 0; i < 1000; i++)
		assert_true(
		    plan_add(&plan, &(struct change){ .kind = CHANGE_UPDATE, .after = image(&trial, 1, 1, i) }));
	assert_true(plan_drain(&plan, PLAN_WHOLE, count_rows, &written, &err));
	assert_int_equal(written, 1);
	arena_free(&trial.arena);
	table_unref(table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_collapsed_changes_give_the_source_and_break_no_key),
		cmocka_unit_test(test_a_bag_keeps_its_counts),
		cmocka_unit_test(test_plans_that_are_put_off_give_the_source_and_break_no_key),
		cmocka_unit_test(test_large_plans_are_sorted_as_their_merge_expects),
		cmocka_unit_test(test_a_hot_row_is_written_once),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
