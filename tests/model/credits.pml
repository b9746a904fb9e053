/* The rule by which the flag protocols reuse their buffers, for spin; tests/model/check runs it.
 *
 * It has the orders that release and acquire give, and no weaker ones: ThreadSanitizer checks those
 * on the real code. A buffer holds the number of the use that filled it, and a fill is not atomic.
 * Numbers wrap, and the run has no end.
 */

#define WRAP 4
#define NEXT(n) ((n + 1) % WRAP)
#define TORN 255

#ifndef SETS
#define SETS 2 /* Of letters and buffers. */
#endif

#ifndef LINK

/* device/channel.hpp: in each round, every rank sends every other a letter and perhaps data. */

#define RANKS 3
#define CELL(to, from) (((to) * RANKS + (from)) * SETS + round % SETS)
#define EACH_PEER(action) \
  for (peer : 0 .. RANKS - 1) { if :: peer != _pid -> action :: else fi }

byte flag[RANKS * RANKS * SETS];
byte buffer[RANKS * RANKS * SETS];

inline fill() {
  buffer[CELL(peer, _pid)] = TORN;
  buffer[CELL(peer, _pid)] = round
}

active [RANKS] proctype rank() {
  byte round = 1, peer;
  do
#ifdef LIGHT
  /* The flag goes first; packets carry a stamp, for which the receiver waits. */
  :: EACH_PEER(flag[CELL(peer, _pid)] = round);
     EACH_PEER(fill());
     EACH_PEER(flag[CELL(_pid, peer)] == round);
     EACH_PEER(buffer[CELL(_pid, peer)] == round);
#else
  :: EACH_PEER(fill());
     EACH_PEER(flag[CELL(peer, _pid)] = round);
     EACH_PEER(flag[CELL(_pid, peer)] == round);
#endif
     EACH_PEER(assert(buffer[CELL(_pid, peer)] == round));
     round = NEXT(round)
  od
}

#else

/* collectives/link.hpp: a sender has at most two parts unacknowledged, and none that is a loan of
 * its own buffer when it moves on. */

#ifndef AHEAD
#define AHEAD 1
#endif
#ifndef AHEAD_OF_A_LOAN
#define AHEAD_OF_A_LOAN 0
#endif
#define UNACKNOWLEDGED ((part + WRAP - acknowledged) % WRAP)

byte flag[SETS], buffer[SETS], own, acknowledged;
bool is_loan[SETS];

active proctype sender() {
  byte part;
  do
  :: UNACKNOWLEDGED <= AHEAD;
     part = NEXT(part);
     if
     :: buffer[part % SETS] = TORN;
        buffer[part % SETS] = part;
        is_loan[part % SETS] = false;
        flag[part % SETS] = part
     :: own = part;
        is_loan[part % SETS] = true;
        flag[part % SETS] = part;
        UNACKNOWLEDGED <= AHEAD_OF_A_LOAN;
        own = TORN
     fi
  od
}

active proctype receiver() {
  byte part = 1;
  do
  :: flag[part % SETS] == part;
     if
     :: is_loan[part % SETS] -> assert(own == part)
     :: else -> assert(buffer[part % SETS] == part)
     fi;
     acknowledged = part;
     part = NEXT(part)
  od
}

#endif
