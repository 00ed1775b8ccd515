#pragma once

// Holds what techniques remember, one object of each type, so that the proxy need not know them.

#include <memory>
#include <typeindex>
#include <utility>
#include <vector>

namespace tokenpace::gateway {

// A copy shares the objects. Other threads may read it only once nothing more is added.
class TechniqueState {
 public:
  template <class T>
  [[nodiscard]] T* find() const {
    for (const auto& [type, object] : objects_) {
      if (type == typeid(T)) return static_cast<T*>(object.get());
    }
    return nullptr;
  }

  template <class T>
  T& get() {
    if (find<T>() == nullptr) objects_.emplace_back(typeid(T), std::make_shared<T>());
    return *find<T>();
  }

 private:
  std::vector<std::pair<std::type_index, std::shared_ptr<void>>> objects_;
};

}  // namespace tokenpace::gateway
