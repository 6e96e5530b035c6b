import type { Limits } from '../config/schema.js';
import type { ClientProfile } from '../protocol/eras.js';
import type { Notification, Request } from '../protocol/messages.js';
import type { VerifiedToken } from '../tokens/types.js';
import type { Connector } from './connector.js';
import type { Link } from './link.js';
import { UpstreamError } from './wire.js';

/** Whose link it is. A link from before a clear is not used after it. */
export interface Owner {
  readonly token: VerifiedToken;
  readonly clears: number;
}

export interface PoolEvents {
  /** `owner` is absent on a shared link and on the catalogue's. */
  onUnsolicited(message: Notification | Request, link: Link, owner?: Owner): void;
  onOwnLinkLost(): void;
}

/** Each set of capabilities takes a link, and one session must not use up a server by declaring many. */
const MOST_LINKS_A_SESSION = 4;

interface Slot {
  readonly owner?: Owner;
  readonly opening: Promise<Link | undefined>;
  link?: Link;
}

/** The links to one server: each session's own, opened on first use, and those of no session. */
export class LinkPool {
  readonly #slots = new Map<string, Slot>();
  /** Slots that hold, or may come to hold, a process or a connection's state at the server. */
  readonly #costly = new Set<Slot>();
  readonly #costlyBySession = new Map<string, number>();

  constructor(
    private readonly connector: Connector,
    private readonly limits: Limits,
    private readonly events: PoolEvents,
  ) {}

  /** Without an owner, the link on which the catalogue is fetched. */
  linkFor(profile: ClientProfile, caller?: Owner): Link | Promise<Link> {
    const owner = this.connector.settings.shared ? undefined : caller;
    const terms = this.connector.termsFor(profile);
    // A modern request declares its own capabilities.
    const kind = terms.era === 'modern' ? 'modern' : terms.capabilities;
    const key = owner
      ? `${kind} ${owner.clears} ${owner.token.user.length} ${owner.token.user} ${owner.token.session}`
      : `${kind}`;
    let slot = this.#slots.get(key);
    if (slot?.link) return slot.link;
    if (!slot) {
      if (owner) this.#refuseWhenFull(owner);
      const opening = this.connector.open(terms, owner?.token, {
        onUnsolicited: (message, link) => this.events.onUnsolicited(message, link, owner),
        onRetired: () => {
          this.#release(key, opened);
          if (!owner && opened.link) this.events.onOwnLinkLost();
        },
      });
      const opened: Slot = { owner, opening };
      slot = opened;
      this.#slots.set(key, slot);
      this.#setCostly(slot, true);
    }
    return this.#whenOpen(key, slot, profile, caller);
  }

  /** The open links of sessions. */
  *owned(): Iterable<{ owner: Owner; link: Link }> {
    for (const { owner, link } of this.#slots.values()) if (owner && link) yield { owner, link };
  }

  async #whenOpen(key: string, slot: Slot, profile: ClientProfile, caller?: Owner): Promise<Link> {
    const link = await slot.opening.catch((error: unknown) => {
      this.#release(key, slot);
      throw error;
    });
    if (!link) return this.linkFor(profile, caller);
    slot.link = link;
    if (!link.wire.stateful) this.#setCostly(slot, false);
    return link;
  }

  #release(key: string, slot: Slot): void {
    if (this.#slots.get(key) === slot) this.#slots.delete(key);
    this.#setCostly(slot, false);
  }

  #setCostly(slot: Slot, costly: boolean): void {
    if (!slot.owner || this.#costly.has(slot) === costly) return;
    if (costly) this.#costly.add(slot);
    else this.#costly.delete(slot);
    const { session } = slot.owner.token;
    const count = (this.#costlyBySession.get(session) ?? 0) + (costly ? 1 : -1);
    if (count > 0) this.#costlyBySession.set(session, count);
    else this.#costlyBySession.delete(session);
  }

  #refuseWhenFull({ token: { session } }: Owner): void {
    const own = this.#costlyBySession.get(session) ?? 0;
    if (own >= MOST_LINKS_A_SESSION) {
      const message = `already serves this session for ${own} kinds of client; try again when one is idle`;
      throw new UpstreamError('upstream_limit', message);
    }
    const limit = this.connector.settings.command ? 'upstream_processes' : 'upstream_connections';
    if (this.#costly.size < this.limits[limit]) return;
    const message = `already serves ${this.limits[limit]} sessions (limits.${limit}); try again when one is idle`;
    throw new UpstreamError('upstream_limit', message);
  }
}
