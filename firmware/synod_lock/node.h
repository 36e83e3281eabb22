// The protocol. It mirrors internal/mesh/averaging/lock, and needs a link to be
// included first.
#pragma once

#include "config.h"
#include "frame.h"

// A node with more neighbours, up to three, wakes more often.
const uint32_t WAIT_MS = ORIGINAL ? 16UL * ROUND_MS : 32UL * ROUND_MS / (NEIGHBOUR_COUNT < 3 ? NEIGHBOUR_COUNT : 3);
const uint32_t EXCHANGE_MS = 5UL * ROUND_MS;
// A lock outlasts an exchange and the delivery of its PUT.
const uint32_t LOCK_MS = 2 * EXCHANGE_MS;

// idsDiffer checks the neighbours from i on. taken has a bit for each id so far.
constexpr bool idsDiffer(uint8_t i, uint16_t taken) {
  return i == NEIGHBOUR_COUNT ||
         (neighbourId(i) <= 9 && !(taken >> neighbourId(i) & 1) && idsDiffer(i + 1, taken | 1 << neighbourId(i)));
}

static_assert(0 <= NODE_ID && NODE_ID <= 9 && idsDiffer(0, 1 << NODE_ID),
              "NODE_ID and the neighbours in config.h must each have their own digit, 0 to 9");
static_assert(1 <= THRESHOLD && THRESHOLD <= 255, "THRESHOLD in config.h must be 1 to 255");
static_assert(20 <= ROUND_MS && ROUND_MS <= 60000, "ROUND_MS in config.h must be 20 to 60000");

class Node {
 public:
  void begin() {
    own = Colour{START_COLOUR};
    release();
  }

  const Colour &colour() const { return own; }

  // tick ends the present role if its time is up.
  void tick() {
    if (!overdue()) return;
    if (role == FREE) {
      startExchange();
    } else if (role == INITIATOR) {
      abandon();
    } else if (!ORIGINAL) {
      release();
    }
  }

  void handle(const Frame &frame) {
    uint8_t from = 0;
    while (from < NEIGHBOUR_COUNT && neighbourId(from) != frame.from) from++;
    if (from == NEIGHBOUR_COUNT) return;
    // A node that was held up must not finish an exchange whose locks may have expired.
    if (role == INITIATOR && overdue()) abandon();
    if (frame.kind == GET) {
      onGet(from);
    } else if (frame.kind == RES || frame.kind == OCU) {
      onAnswer(from, frame);
    } else {
      onVerdict(from, frame);
    }
  }

 private:
  enum Role : uint8_t { FREE, INITIATOR, PARTICIPANT };

  Colour own;
  Role role;
  // The role lasts for span from since. Only differences of millis() are used,
  // because it wraps round after 49 days.
  uint32_t since, span;
  // The neighbour that has the lock, while the role is PARTICIPANT.
  uint8_t holder;

  // While the role is INITIATOR: who has answered and who with RES, and what the
  // values of the members, this node among them, come to.
  bool answered[NEIGHBOUR_COUNT], joined[NEIGHBOUR_COUNT];
  uint8_t answers, members;
  struct Tally {
    uint16_t sum;
    uint8_t low, high;
  } tally[CHANNELS];

  void become(Role next, uint32_t milliseconds) {
    role = next;
    since = millis();
    span = milliseconds;
  }

  bool overdue() const { return uint32_t(millis() - since) >= span; }

  void release() { become(FREE, 1 + random(WAIT_MS)); }

  static void send(uint8_t to, Kind kind, const Colour &colour = Colour{}) {
    linkSend(to, Frame{NODE_ID, kind, colour});
  }

  static void sendAll(Kind kind, const Colour &colour = Colour{}) {
    for (uint8_t to = 0; to < NEIGHBOUR_COUNT; to++) send(to, kind, colour);
  }

  void onGet(uint8_t from) {
    if (role != FREE) {
      send(from, OCU);
      return;
    }
    become(PARTICIPANT, LOCK_MS);
    holder = from;
    send(from, RES, own);
  }

  // onVerdict takes a PUT or a NOT.
  void onVerdict(uint8_t from, const Frame &frame) {
    if (role != PARTICIPANT || holder != from) return;
    if (frame.kind == PUT) own = frame.colour;
    release();
  }

  void startExchange() {
    become(INITIATOR, EXCHANGE_MS);
    memset(answered, 0, sizeof answered);
    answers = members = 0;
    for (Tally &t : tally) t = Tally{0, 255, 0};
    count(own);
    sendAll(GET);
  }

  void count(const Colour &colour) {
    members++;
    for (uint8_t c = 0; c < CHANNELS; c++) {
      uint8_t level = colour.level[c];
      tally[c].sum += level;
      if (level < tally[c].low) tally[c].low = level;
      if (level > tally[c].high) tally[c].high = level;
    }
  }

  // onAnswer takes a RES or an OCU. Only a neighbour's first counts, since a send
  // that is retried may arrive twice.
  void onAnswer(uint8_t from, const Frame &frame) {
    if (role != INITIATOR || answered[from]) return;
    answered[from] = true;
    joined[from] = frame.kind == RES;
    if (joined[from]) count(frame.colour);
    if (++answers < NEIGHBOUR_COUNT) return;
    if (ORIGINAL) {
      putMean();
    } else {
      putShares();
    }
    release();
  }

  // putMean ends an exchange as the thesis does.
  void putMean() {
    Colour mean;
    bool differs = false;
    for (uint8_t c = 0; c < CHANNELS; c++) {
      mean.level[c] = tally[c].sum / members;
      differs |= abs(mean.level[c] - own.level[c]) >= THRESHOLD;
    }
    if (!differs) {
      sendAll(NOT);
      return;
    }
    own = mean;
    sendAll(PUT, mean);
  }

  // putShares ends an exchange so that the sum is kept. A neighbour that answered
  // OCU gets a NOT: it may still be locked to this node from an earlier exchange,
  // and would take a PUT without having been counted.
  void putShares() {
    bool differs = false;
    for (const Tally &t : tally) differs |= t.high - t.low >= THRESHOLD;
    if (!differs) {
      sendAll(NOT);
      return;
    }
    own = takeShare();
    for (uint8_t to = 0; to < NEIGHBOUR_COUNT; to++) {
      if (joined[to]) {
        send(to, PUT, takeShare());
      } else {
        send(to, NOT);
      }
    }
  }

  // takeShare removes one member's part from the tally. Chance decides who gets
  // the remainder, so that spare units wander until they meet a node that is short.
  Colour takeShare() {
    Colour share;
    for (uint8_t c = 0; c < CHANNELS; c++) {
      uint16_t &sum = tally[c].sum;
      share.level[c] = sum / members + (random(members) < sum % members);
      sum -= share.level[c];
    }
    members--;
    return share;
  }

  void abandon() {
    sendAll(NOT);
    release();
  }
};
