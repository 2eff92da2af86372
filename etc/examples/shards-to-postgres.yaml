# A Flink CDC pipeline: the MySQL tables shop.orders_0, shop.orders_1 and so on become one PostgreSQL table,
# with a column that says which shard a row came from, and without the cancelled orders.
source:
  type: mysql
  hostname: 127.0.0.1
  port: 3306
  username: cdc
  password: ${SHOP_PASSWORD}
  tables: shop.orders_\d+

transform:
  - source-table: shop.orders_\d+
    projection: \*, __table_name__ AS shard
    filter: state <> 'cancelled'
    primary-keys: shard, id

route:
  - source-table: shop.orders_\d+
    sink-table: warehouse.orders

sink:
  type: jdbc
  url: jdbc:postgresql://127.0.0.1:5432/postgres
  user: mirror
  password: ${MIRROR_PASSWORD}

pipeline:
  name: shards
  schema.change.behavior: evolve
