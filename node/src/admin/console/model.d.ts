// What the console reads of the API's types. They are defined, and explained, in ../api/model.rs.

export type Kind = "queue" | "topic" | "stream" | "subscription" | "group";
export type State = "ready" | "locked" | "scheduled" | "deferred" | "dead";
export type Depth = Record<State | "messages" | "bytes", number>;
export type Exit = "consumed" | "dead_lettered" | "expired" | "dropped" | "discarded" | "purged" | "compacted";
export type Totals = Record<Exit | "published" | "redelivered" | "routed" | "unroutable" | "duplicates", number>;

export interface Page<T> {
  items: T[];
  next: string | null;
}

export interface Overview extends Record<`${Kind}s`, number> {
  version: string;
  uptime_seconds: number;
  user: string | null;
  virtual_hosts: string[];
  connections: number;
  peers: number;
  in_cluster: boolean;
  consumers: number;
  memory_bytes: number | null;
  memory_limit_bytes: number;
  disk_free_bytes: number | null;
  disk_is_low: boolean;
  depth: Depth;
  totals: Totals;
}

export interface EntityId {
  kind: Kind;
  name: string;
}

export interface Entity extends EntityId {
  parent: string | null;
  durable: boolean;
  settings: Record<string, unknown>;
  depth: Depth;
  totals: Totals;
  consumers: number;
  children: number;
  oldest_seconds: number | null;
  lag: number | null;
  first_offset: number | null;
  next_offset: number | null;
  created_at: string;
}

export interface Binding {
  source: string;
  destination: string;
  destination_kind: Kind;
  name: string;
  key: string | null;
  filter: string | null;
}

export interface Message {
  body?: unknown;
  body_type?: "text" | "data" | "base64" | "value" | "sequence";
  subject?: string;
  content_type?: string;
  content_encoding?: string;
  properties?: Record<string, unknown>;
  annotations?: Record<string, unknown>;
  [field: string]: unknown;
}

export interface StoredMessage {
  sequence: number;
  offset: number | null;
  state: State;
  enqueued_at: string;
  expires_at: string | null;
  locked_until: string | null;
  size: number;
  failures: number;
  death: { reason: string; description: string; source: string } | null;
  truncated: boolean;
  message: Message;
}

export interface Swept {
  count: number;
  resume: string | null;
}

export interface Connection {
  id: number;
  peer: string;
  container: string;
  product: string | null;
  user: string | null;
  virtual_host: string;
  encrypted: boolean;
  connected_at: string;
  traced: boolean;
  producers: number;
  consumers: number;
  held: number;
  stalled_seconds: number | null;
  links?: Link[];
}

export interface Link {
  connection: number;
  peer: string;
  container: string;
  user: string | null;
  name: string;
  role: "producer" | "consumer" | "browser" | "control";
  address: string | null;
  credit: number;
  held: number;
  held_sequences: number[];
  stalled_seconds: number | null;
}

export interface Health {
  state: "up" | "connecting" | "down";
  since: string;
  last_error: string | null;
  last_error_at: string | null;
}

export interface Peer extends Health {
  name: string;
  dials: string[];
  address: string | null;
  connection: number | null;
  product: string | null;
  routes: string[];
  routed_links: number;
  lag: number;
  oldest_seconds: number | null;
  moves: Move[];
}

export interface Move extends Health {
  direction: "push" | "pull";
  from: string;
  to: string;
  guarantee: "exactly-once" | "at-least-once" | null;
  moved: number;
  refused: number;
  lag: number | null;
  oldest_seconds: number | null;
  lagging: boolean;
}

export interface Direct extends Record<"senders" | "receivers" | "credit" | "passed" | "returned" | "dropped", number> {
  name: string;
}

export interface ClusterStatus {
  name: string;
  cluster: string | null;
  term: number;
  leader: string | null;
  members: Member[];
}

export interface Member {
  name: string;
  address: string | null;
  role: "leader" | "follower" | "joining" | "leaving";
  reachable: boolean;
  error: string | null;
  applied: number | null;
  behind: number | null;
  log_bytes: number | null;
  version: string | null;
}
