#include "cdc/position.h"

void position_set(struct position *to, const struct position *from)
{
	struct position copy = { xstrdup(from->text), xstrdup(from->gtid), xstrdup(from->server),
		xstrdup(from->note), from->time_ms };
	position_free(to);
	*to = copy;
}

void position_free(struct position *position)
{
	free(position->text);
	free(position->gtid);
	free(position->server);
	free(position->note);
	*position = (struct position){ 0 };
}

struct node *position_save(struct arena *arena, const struct position *position)
{
	struct node *saved = node_new(arena, NODE_OBJECT);
	node_add_text(arena, saved, "position", position->text);
	node_add_text(arena, saved, "gtid", position->gtid);
	node_add_text(arena, saved, "server", position->server);
	node_add_text(arena, saved, "note", position->note);
	node_add_int(arena, saved, "time_ms", position->time_ms);
	return saved;
}

void position_load(struct position *position, const struct node *saved)
{
	position_free(position);
	*position = (struct position){ xstrdup(node_text(saved, "position")), xstrdup(node_text(saved, "gtid")),
		xstrdup(node_text(saved, "server")), xstrdup(node_text(saved, "note")),
		node_int(saved, "time_ms") };
}
